#pragma once

#include <memory>
#include <type_traits>
#include <utility>

#include "millrace/sdk/elementwise.h"

namespace millrace {
namespace detail {

template <class OutputParam>
struct ElementOfOutput : std::type_identity<typename OutputParam::Element> {};
template <>
struct ElementOfOutput<void> : std::type_identity<void> {};

struct ParDoPolicy : ElementwisePolicy {
  static constexpr bool kTakesOutputs = true;

  template <class Call>
  using Out = typename ElementOfOutput<typename Call::OutputParam>::type;

  template <class Fn, class In>
  static consteval void reject_signature() {
    static_assert(
        kNever<Fn, In>,
        "ParDo: a DoFn needs one process(const In&, ...), where In is the input's element type. After the "
        "element and any side inputs, it may take Output<T>&, MultiOutput&, Timestamp, Window, Pane and State&, each "
        "with its type spelt out.");
  }

  template <class Call>
  static consteval bool check_result() {
    using Result = typename Call::Sig::Result;
    constexpr bool kFits = std::is_void_v<Result> || (Call::kSplittable && std::is_same_v<Result, Continuation>);
    static_assert(kFits,
                  "ParDo: process returns nothing, and emits through an Output<T>&. To return a value, use Map.");
    return kFits;
  }
};

}  // namespace detail

/// Runs a DoFn on each element: a class with `process`, a lambda that serves as one, or a factory that makes one.
/// Each worker has its own instance. A factory is called from several threads. It has the settings of `Elementwise`.
template <class Fn>
auto ParDo(Fn fn, SourceLine line = SourceLine::current()) {
  if constexpr (std::is_invocable_v<const Fn&>) {
    using Source = detail::MadeBy<Fn>;
    return detail::Elementwise<detail::ParDoPolicy, Source>({"ParDo", line},
                                                            detail::SharedConstant<Source>(Source{std::move(fn)}));
  } else {
    return detail::elementwise<detail::ParDoPolicy>("ParDo", line, std::move(fn));
  }
}

}  // namespace millrace

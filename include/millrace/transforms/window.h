#pragma once

#include <optional>
#include <type_traits>
#include <utility>

#include "millrace/transforms/map.h"

namespace millrace {

/// All of time in one window, as collections begin.
struct GlobalWindows {};

/// Windows of one size, end to end, one of which starts at the epoch plus `offset`.
class FixedWindows {
 public:
  explicit FixedWindows(Duration size, Duration offset = {}) : size_(size), offset_(offset) {}
  Duration size() const { return size_; }
  Duration offset() const { return offset_; }

 private:
  Duration size_;
  Duration offset_;
};

/// Places each element in a window by its timestamp. Grouping is then by key and window.
class WindowInto : public LibraryTransform {
 public:
  explicit WindowInto(GlobalWindows, SourceLine line = SourceLine::current()) : LibraryTransform("WindowInto", line) {}
  explicit WindowInto(FixedWindows windows, SourceLine line = SourceLine::current())
      : LibraryTransform("WindowInto", line), fixed_(windows) {}

  template <class T>
  PCollection<T> expand(const PCollection<T>& input) const {
    const graph::Windowing windowing = checked_windowing(builder_of(input));
    return detail::add_step<T>(input.pipeline(), {.kind = graph::StepKind::kWindowInto, .inputs = {input.id()}},
                               &windowing);
  }

 private:
  graph::Windowing checked_windowing(const graph::Builder& builder) const;

  std::optional<FixedWindows> fixed_;
};

namespace detail {

struct WithTimestampsPolicy : ForwardingPolicy {
  template <class Fn, class In>
  static consteval void reject_signature() {
    static_assert(
        kNever<Fn, In>,
        "WithTimestamps: the function must take one element, as (const In&), and return a millrace::Timestamp. "
        "Round a finer time with std::chrono::floor<millrace::Duration>.");
  }

  template <class Call>
  static consteval bool check_result() {
    constexpr bool kFits = std::is_convertible_v<typename Call::Sig::Result, Timestamp>;
    if constexpr (!kFits) reject_signature<typename Call::Fn, typename Call::In>();
    return kFits;
  }

  template <class Out, class In>
  static void deliver(In&& element, Timestamp time, const stage::Operator& step) {
    Output<Out>(*step.outputs().front()).emit_at(time, std::forward<In>(element));
  }
};

}  // namespace detail

/// Gives each element the timestamp that `fn` returns for it, which must not be earlier than the one it has.
template <class Fn>
auto WithTimestamps(Fn fn, SourceLine line = SourceLine::current()) {
  return detail::elementwise<detail::WithTimestampsPolicy>("WithTimestamps", line, std::move(fn));
}

}  // namespace millrace

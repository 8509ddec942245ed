#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "millrace/transforms/par_do.h"

namespace millrace {
namespace detail {

template <class Call>
using ResultOf = std::remove_cvref_t<typename Call::Sig::Result>;

struct MapPolicy : ElementwisePolicy {
  static constexpr bool kOneForOne = true;
  static constexpr bool kEmitsResult = true;

  template <class Call>
  using Out = ResultOf<Call>;

  template <class Fn, class In>
  static consteval void reject_signature() {
    static_assert(kNever<Fn, In>,
                  "Map: the function must take one element, as (const In&), where In is the input's element type, and "
                  "return one. To emit several, use FlatMap; to take more, declare them with with_side_inputs.");
  }

  template <class Call>
  static consteval bool check_result() {
    static_assert(!std::is_void_v<ResultOf<Call>>, "The function must return a value. For an effect alone, use ParDo.");
    return !std::is_void_v<ResultOf<Call>>;
  }

  template <class Out, class In, class Result>
  static void deliver(In&&, Result&& result, const stage::Operator& step) {
    step.outputs().front()->emplace<Out>(std::forward<Result>(result));
  }
};

template <class T>
concept Range = requires(T& range) {
  std::begin(range);
  std::end(range);
};

/// A value that was given as a view of text is kept as a string.
template <class T>
using Owned = std::conditional_t<std::is_same_v<T, std::string_view> || std::is_same_v<T, const char*>, std::string, T>;

template <Range R>
using ItemOf = Owned<std::iter_value_t<decltype(std::begin(std::declval<R&>()))>>;

struct FlatMapPolicy : ParDoPolicy {
  template <class Call>
  static auto out() {
    using Result = ResultOf<Call>;
    if constexpr (kIsInstanceOf<Result, std::optional>) return std::type_identity<typename Result::value_type>{};
    else if constexpr (Range<Result>) return std::type_identity<ItemOf<Result>>{};
    else return ElementOfOutput<typename Call::OutputParam>{};
  }
  template <class Call>
  using Out = typename decltype(out<Call>())::type;

  template <class Fn, class In>
  static consteval void reject_signature() {
    static_assert(kNever<Fn, In>,
                  "FlatMap: the function must take (const In&, millrace::Output<T>&), with T spelt out, or take (const "
                  "In&) and return a range or an optional. In is the input's element type.");
  }

  template <class Call>
  static consteval bool check_result() {
    using Result = ResultOf<Call>;
    constexpr bool kFits = !std::is_void_v<Out<Call>> && !Call::kSplittable && !Call::kStateful &&
                           !std::is_same_v<Result, std::string> &&
                           std::is_void_v<Result> != std::is_void_v<typename Call::OutputParam>;
    static_assert(kFits,
                  "FlatMap: the function must either emit through an Output<T>& or return a range or an optional. To "
                  "return one value, a string included, use Map.");
    return kFits;
  }

  template <class Out, class In, class Result>
  static void deliver(In&&, Result&& result, const stage::Operator& step) {
    stage::Outlet& out = *step.outputs().front();
    if constexpr (kIsInstanceOf<std::remove_cvref_t<Result>, std::optional>) {
      if (result) out.emplace<Out>(*std::forward<Result>(result));
    } else {
      // A view that was returned by value still points at someone else's items.
      constexpr bool kOwnsItems = !std::is_reference_v<Result> && LibraryContainer<Result>;
      for (auto&& item : result) {
        if constexpr (kOwnsItems) out.emplace<Out>(std::move(item));
        else out.emplace<Out>(std::forward<decltype(item)>(item));
      }
    }
  }
};

struct ForwardingPolicy : ElementwisePolicy {
  static constexpr bool kForwardsElement = true;
  static constexpr bool kForwardsSubject = true;

  template <class Call>
  using Out = typename Call::In;
};

struct FilterPolicy : ForwardingPolicy {
  static constexpr bool kSelects = true;

  template <class Fn, class In>
  static consteval void reject_signature() {
    static_assert(kNever<Fn, In>,
                  "Filter: the function must take one element, as (const In&), where In is the input's element type, "
                  "and return a bool.");
  }

  template <class Call>
  static consteval bool check_result() {
    constexpr bool kFits = std::is_constructible_v<bool, typename Call::Sig::Result>;
    if constexpr (!kFits) reject_signature<typename Call::Fn, typename Call::In>();
    return kFits;
  }

  template <class Out, class In, class Result>
  static void deliver(In&& element, const Result& keep, const stage::Operator& step) {
    if (keep) step.outputs().front()->emplace<Out>(std::forward<In>(element));
  }
};

[[noreturn]] void throw_bad_partition(std::int64_t index, std::size_t partitions);

struct PartitionPolicy : ForwardingPolicy {
  static constexpr bool kPartitions = true;

  template <class Fn, class In>
  static consteval void reject_signature() {
    static_assert(kNever<Fn, In>,
                  "Partition: the function must take one element, as (const In&), where In is the input's element "
                  "type, and return its partition's number.");
  }

  template <class Call>
  static consteval bool check_result() {
    constexpr bool kFits = std::is_integral_v<ResultOf<Call>> || std::is_enum_v<ResultOf<Call>>;
    if constexpr (!kFits) reject_signature<typename Call::Fn, typename Call::In>();
    return kFits;
  }

  template <class Out, class In, class Result>
  static void deliver(In&& element, Result result, const stage::Operator& step) {
    const std::uint64_t index = widen(result);
    const std::size_t partitions = step.outputs().size() - (step.step().options().failures ? 1 : 0);
    if (index >= partitions) throw_bad_partition(static_cast<std::int64_t>(index), partitions);
    step.outputs()[index]->emplace<Out>(std::forward<In>(element));
  }
};

}  // namespace detail

/// Emits what `fn` returns for each element. `fn` is any callable, a member pointer included.
/// Like the other element-wise transforms, it has the settings of `Elementwise`.
template <class Fn>
auto Map(Fn fn, SourceLine line = SourceLine::current()) {
  return detail::elementwise<detail::MapPolicy>("Map", line, std::move(fn));
}

/// Emits any number of outputs for each element: those that `fn` emits, or the range or optional that it returns.
template <class Fn>
auto FlatMap(Fn fn, SourceLine line = SourceLine::current()) {
  return detail::elementwise<detail::FlatMapPolicy>("FlatMap", line, std::move(fn));
}

/// Emits the elements for which `keep` returns true. It has the settings of `Elementwise`.
template <class Fn>
auto Filter(Fn keep, SourceLine line = SourceLine::current()) {
  return detail::elementwise<detail::FilterPolicy>("Filter", line, std::move(keep));
}

/// A `PCollectionList` of `count` collections, each element in the one whose number `fn` returns.
template <class Fn>
auto Partition(std::size_t count, Fn fn, SourceLine line = SourceLine::current()) {
  return detail::elementwise<detail::PartitionPolicy>("Partition", line, std::move(fn), {.partitions = count});
}

}  // namespace millrace

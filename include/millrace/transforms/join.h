#pragma once

#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "millrace/transforms/co_group_by_key.h"

namespace millrace {
namespace detail {

template <class K, class A, class B, bool KeepsLeft, bool KeepsRight>
struct JoinFn {
  using Joined = std::pair<std::conditional_t<KeepsRight, std::optional<A>, A>,
                           std::conditional_t<KeepsLeft, std::optional<B>, B>>;

  void process(const KV<K, std::tuple<Iterable<A>, Iterable<B>>>& group, Output<KV<K, Joined>>& out) const {
    const auto& [lefts, rights] = group.value;
    if (rights.empty()) {
      if constexpr (KeepsLeft) {
        for (const A& left : lefts) out.emit({group.key, Joined(left, std::nullopt)});
      }
    } else if (lefts.empty()) {
      if constexpr (KeepsRight) {
        for (const B& right : rights) out.emit({group.key, Joined(std::nullopt, right)});
      }
    } else if (lefts.size() <= rights.size()) {
      // A side on disk is read again for each value of the other, so the shorter side goes outside.
      for (const A& left : lefts) {
        for (const B& right : rights) out.emit({group.key, Joined(left, right)});
      }
    } else {
      for (const B& right : rights) {
        for (const A& left : lefts) out.emit({group.key, Joined(left, right)});
      }
    }
  }
};

template <bool KeepsLeft, bool KeepsRight>
auto join(SourceLine line) {
  return Composite("Join", line, []<class L, class R>(const std::tuple<PCollection<L>, PCollection<R>>& inputs) {
    if constexpr (require_co_groupable<L, R>()) {
      using Fn = JoinFn<typename L::Key, typename L::Value, typename R::Value, KeepsLeft, KeepsRight>;
      return inputs | CoGroupByKey() | named("Pair", ParDo(Fn{}));
    } else {
      return Rejected{};
    }
  });
}

}  // namespace detail

/// Joins `std::tuple(left, right)` by key, into `KV<K, std::pair<A, B>>`. A side that may be missing is optional.
struct Join {
  static auto inner(SourceLine line = SourceLine::current()) { return detail::join<false, false>(line); }
  static auto left_outer(SourceLine line = SourceLine::current()) { return detail::join<true, false>(line); }
  static auto right_outer(SourceLine line = SourceLine::current()) { return detail::join<false, true>(line); }
  static auto full_outer(SourceLine line = SourceLine::current()) { return detail::join<true, true>(line); }
};

}  // namespace millrace

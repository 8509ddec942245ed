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
  using Group = KV<K, std::tuple<Iterable<A>, Iterable<B>>>;
  using Joined = std::pair<std::conditional_t<KeepsRight, std::optional<A>, A>,
                           std::conditional_t<KeepsLeft, std::optional<B>, B>>;
  using Out = Output<KV<K, Joined>>;

  void process(const Group& group, Out& out) const {
    const auto& [lefts, rights] = group.value;
    if (rights.empty()) emit_lefts_alone(group.key, lefts, out);
    if (lefts.empty()) emit_rights_alone(group.key, rights, out);
    emit_pairs(group.key, lefts, rights, out);
  }

  static void emit_lefts_alone(const K& key, const Iterable<A>& lefts, Out& out) {
    if constexpr (KeepsLeft) {
      for (const A& left : lefts) out.emit({key, Joined(left, std::nullopt)});
    }
  }

  static void emit_rights_alone(const K& key, const Iterable<B>& rights, Out& out) {
    if constexpr (KeepsRight) {
      for (const B& right : rights) out.emit({key, Joined(std::nullopt, right)});
    }
  }

  /// A side on disk is read again for each value of the other, so the shorter side goes outside.
  static void emit_pairs(const K& key, const auto& lefts, const auto& rights, Out& out) {
    if (lefts.size() <= rights.size()) {
      for (const A& left : lefts) {
        for (const B& right : rights) out.emit({key, Joined(left, right)});
      }
    } else {
      for (const B& right : rights) {
        for (const A& left : lefts) out.emit({key, Joined(left, right)});
      }
    }
  }
};

/// Joins panes that have only the values that are new. It keeps both sides until their window expires, and emits each
/// pair once, in the pane that completes it.
template <class K, class A, class B, bool KeepsLeft, bool KeepsRight>
struct JoinAcrossPanesFn {
  using Plain = JoinFn<K, A, B, KeepsLeft, KeepsRight>;

  struct State {
    BagState<A> lefts{"lefts"};
    BagState<B> rights{"rights"};
  };

  static void process(const typename Plain::Group& group, State& state, typename Plain::Out& out) {
    const auto& [new_lefts, new_rights] = group.value;
    Plain::emit_pairs(group.key, state.lefts.read(), new_rights, out);
    for (const B& right : new_rights) state.rights.add(right);
    Plain::emit_pairs(group.key, new_lefts, state.rights.read(), out);
    for (const A& left : new_lefts) state.lefts.add(left);
    if (state.rights.empty()) Plain::emit_lefts_alone(group.key, new_lefts, out);
    if (state.lefts.empty()) Plain::emit_rights_alone(group.key, new_rights, out);
  }
};

template <bool KeepsLeft, bool KeepsRight>
auto join(SourceLine line) {
  return Composite("Join", line, []<class L, class R>(const std::tuple<PCollection<L>, PCollection<R>>& inputs) {
    if constexpr (require_co_groupable<L, R>()) {
      using K = typename L::Key;
      using A = typename L::Value;
      using B = typename R::Value;
      const auto groups = inputs | CoGroupByKey();
      const graph::Windowing windowing = std::get<0>(inputs).windowing();
      if (windowing.accumulating == true || !windowing.has_several_panes(groups.is_unbounded()))
        return groups | named("Pair", ParDo(JoinFn<K, A, B, KeepsLeft, KeepsRight>{}));
      return groups | named("Pair", ParDo(JoinAcrossPanesFn<K, A, B, KeepsLeft, KeepsRight>{}));
    } else {
      return Rejected{};
    }
  });
}

}  // namespace detail

/// Joins `std::tuple(left, right)` by key, into `KV<K, std::pair<A, B>>`. A side that may be missing is optional.
/// Values that come in different panes of a window are paired too, once each unless the panes accumulate.
struct Join {
  static auto inner(SourceLine line = SourceLine::current()) { return detail::join<false, false>(line); }
  static auto left_outer(SourceLine line = SourceLine::current()) { return detail::join<true, false>(line); }
  static auto right_outer(SourceLine line = SourceLine::current()) { return detail::join<false, true>(line); }
  static auto full_outer(SourceLine line = SourceLine::current()) { return detail::join<true, true>(line); }
};

}  // namespace millrace

#pragma once

#include <memory>
#include <tuple>
#include <utility>

#include "millrace/transforms/co_group_by_key.h"
#include "millrace/transforms/join_logic.h"

namespace millrace {
namespace detail {

/// Joins panes that have only the values that are new. It keeps both sides until their window expires, and emits each
/// pair once, in the pane that completes it.
template <class Rules>
struct JoinAcrossPanesFn {
  struct State {
    BagState<typename Rules::Left> lefts{"lefts"};
    BagState<typename Rules::Right> rights{"rights"};
  };

  static void process(KV<typename Rules::K, Iterable<typename Rules::Tagged>>&& group, State& state,
                      Output<typename Rules::Out>& output) {
    stage::Outlet& out = output.outlet();
    const auto new_lefts = take_side<0>(group.value);
    const auto new_rights = take_side<1>(group.value);
    Rules::emit_all_pairs(group.key, state.lefts.read(), new_rights, out);
    for (const auto& right : new_rights) state.rights.add(right);
    Rules::emit_all_pairs(group.key, new_lefts, state.rights.read(), out);
    for (const auto& left : new_lefts) state.lefts.add(left);
    Rules::template emit_all_alone<0>(group.key, new_lefts, !state.rights.empty(), out);
    Rules::template emit_all_alone<1>(group.key, new_rights, !state.lefts.empty(), out);
  }
};

template <JoinKind Kind, class K, class A, class B>
[[gnu::cold]] auto expand_join(const PCollection<KV<K, A>>& left, const PCollection<KV<K, B>>& right) {
  using Rules = JoinRules<K, A, B, Kind>;
  using Out = typename Rules::Out;
  require_same_pipeline(left.pipeline(), right.pipeline());
  graph::Builder& builder = builder_of(left);
  const auto add_steps = [&](bool only_gathers, const ElementType& output) {
    auto logic = make_shared_as<stage::GroupingLogic, TypedGroupingLogic<K, JoinValues<Rules>>>(
        JoinValues<Rules>{{}, only_gathers});
    return add_join(builder,
                    {{{left.id(), make_shared_as<stage::JoinTagger, TypedJoinTagger<Rules, 0>>()},
                      {right.id(), make_shared_as<stage::JoinTagger, TypedJoinTagger<Rules, 1>>()}}},
                    {element_type<KV<K, typename Rules::Tagged>>(), std::move(logic), output});
  };
  if constexpr (Rules::kFilters) {
    require_one_pane_to_filter(builder, left.id(), right.id());
  } else if (has_panes_of_new_values(builder, left.id(), right.id())) {
    using Group = KV<K, Iterable<typename Rules::Tagged>>;
    return PCollection<Group>(left.pipeline(), add_steps(true, element_type<Group>())) |
           named("Pair", ParDo(JoinAcrossPanesFn<Rules>{}));
  }
  return PCollection<Out>(left.pipeline(), add_steps(false, element_type<Out>()));
}

template <JoinKind Kind>
auto join(SourceLine line) {
  return Composite("Join", line, []<class L, class R>(const std::tuple<PCollection<L>, PCollection<R>>& inputs) {
    if constexpr (require_co_groupable<L, R>()) return expand_join<Kind>(std::get<0>(inputs), std::get<1>(inputs));
    else return Rejected{};
  });
}

}  // namespace detail

/// Joins `std::tuple(left, right)` by key, into `KV<K, std::pair<A, B>>`. A side that may be missing is optional.
/// Values that come in different panes of a window are paired too, once each unless the panes accumulate.
struct Join {
  /// Emits every pair of a left and a right value that have the same key.
  static auto inner(SourceLine line = SourceLine::current()) { return detail::join<detail::JoinKind::kInner>(line); }

  /// Also emits each left value that has no partner.
  static auto left_outer(SourceLine line = SourceLine::current()) {
    return detail::join<detail::JoinKind::kLeftOuter>(line);
  }

  /// Also emits each right value that has no partner.
  static auto right_outer(SourceLine line = SourceLine::current()) {
    return detail::join<detail::JoinKind::kRightOuter>(line);
  }

  /// Also emits each value of either side that has no partner.
  static auto full_outer(SourceLine line = SourceLine::current()) {
    return detail::join<detail::JoinKind::kFullOuter>(line);
  }

  /// The pairs of the left side whose key the right side has, each once.
  static auto semi(SourceLine line = SourceLine::current()) { return detail::join<detail::JoinKind::kSemi>(line); }

  /// The pairs of the left side whose key the right side lacks.
  static auto anti(SourceLine line = SourceLine::current()) { return detail::join<detail::JoinKind::kAnti>(line); }
};

}  // namespace millrace

#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

#include "millrace/transforms/both_sides.h"
#include "millrace/transforms/time_keyed.h"

namespace millrace {
namespace detail {

/// Where the partners of one side's value can be, counted from that value's time. Both ends are included.
struct PartnerReach {
  Duration from;
  Duration to;
};

/// The values of one side of an interval join that may yet get a partner.
template <class V, bool IsOuter>
struct IntervalSide {
  static constexpr bool kIsOuter = IsOuter;

  TimeList<V> kept{};

  /// An outer side's values are here until they have had a partner, and only then in `kept`.
  [[no_unique_address]] std::conditional_t<IsOuter, TimeList<V>, Unit> alone{};
};

/// A pair is emitted as the later of its two values comes. A value is kept until the watermark has passed the end of
/// its reach.
template <class K, class A, class B, bool KeepsLeft, bool KeepsRight>
class IntervalJoinRules {
 public:
  using In = KV<K, std::variant<A, B>>;
  using Pair = std::pair<std::conditional_t<KeepsRight, std::optional<A>, A>,
                         std::conditional_t<KeepsLeft, std::optional<B>, B>>;
  using Out = KV<K, Pair>;

  struct State {
    static void for_each_part(auto& state, const auto& visit) {
      visit("left values", state.left.kept);
      visit("right values", state.right.kept);
      if constexpr (KeepsLeft) visit("left values with no partner", state.left.alone);
      if constexpr (KeepsRight) visit("right values with no partner", state.right.alone);
    }

    IntervalSide<A, KeepsLeft> left;
    IntervalSide<B, KeepsRight> right;
  };

  IntervalJoinRules(Duration from, Duration to) : reaches_{{{from, to}, {-to, -from}}} {}

  static std::string describe() {
    if (KeepsLeft) return KeepsRight ? "full outer join" : "left outer join";
    return KeepsRight ? "right outer join" : "inner join";
  }

  void add(In&& element, Timestamp time, State& state, const TimeCall& call) const {
    if (auto* left = std::get_if<0>(&element.value)) add_to<0>(element.key, *left, time, state.left, state.right, call);
    if (auto* right = std::get_if<1>(&element.value))
      add_to<1>(element.key, *right, time, state.right, state.left, call);
  }

  void wake(std::string_view key, State& state, const TimeCall& call) const {
    expire<0>(key, state.left, call);
    expire<1>(key, state.right, call);
  }

  Timestamp next_wake(const State& state) const {
    return std::min(next_wake_of(state.left, reaches_[0]), next_wake_of(state.right, reaches_[1]));
  }

 private:
  template <std::size_t Side, class Own, class Other>
  static void emit(const K& key, Timestamp time, Own&& own, Other&& other, const TimeCall& call) {
    if constexpr (Side == 0)
      call.output<Out>().emit_at(time, {key, Pair(std::forward<Own>(own), std::forward<Other>(other))});
    else call.output<Out>().emit_at(time, {key, Pair(std::forward<Other>(other), std::forward<Own>(own))});
  }

  /// May move from `value`.
  template <std::size_t Side, class V, class Own, class Other>
  void add_to(const K& key, V& value, Timestamp time, Own& own, Other& other, const TimeCall& call) const {
    const Timestamp from = time + reaches_[Side].from;
    const Timestamp end = time + reaches_[Side].to + Duration(1);
    if constexpr (Other::kIsOuter) {
      const auto keep = [&](Timestamp its_time, const auto& partner) { other.kept.add(its_time, partner, call.entry); };
      if (other.alone.for_each(from, end, keep)) other.alone.erase(from, end, call.entry);
    }
    const bool has_partner = other.kept.for_each(from, end, [&](Timestamp its_time, const auto& partner) {
      emit<Side>(key, std::max(time, its_time), std::as_const(value), partner, call);
    });

    const bool may_get_more = end > call.watermark;
    if constexpr (Own::kIsOuter) {
      if (!has_partner && may_get_more) return own.alone.add(time, std::move(value), call.entry);
      if (!has_partner) return emit<Side>(key, time, std::move(value), std::nullopt, call);
    }
    if (may_get_more) own.kept.add(time, std::move(value), call.entry);
  }

  template <std::size_t Side, class Own>
  void expire([[maybe_unused]] std::string_view key, Own& own, const TimeCall& call) const {
    const Duration reach = reaches_[Side].to;
    const Timestamp limit = call.watermark - reach;
    if (own.kept.first_time() < limit) own.kept.erase(kMinTimestamp, limit, call.entry);
    if constexpr (Own::kIsOuter) {
      own.alone.take_before(limit, call.entry, [&](Timestamp time, auto&& value) {
        const Timestamp due = std::min(std::max(time, time + reach), kEndOfGlobalWindow);
        emit<Side>(decode_stored<K>(key), due, std::forward<decltype(value)>(value), std::nullopt, call);
      });
    }
  }

  /// A wake that only frees values is put off a little, so that it frees several.
  template <class Own>
  static Timestamp next_wake_of(const Own& own, const PartnerReach& reach) {
    Timestamp next = own.kept.empty() ? kNoTime : own.kept.first_time() + reach.to + ((reach.to - reach.from) / 32);
    if constexpr (Own::kIsOuter) {
      if (!own.alone.empty()) next = std::min(next, own.alone.first_time() + reach.to);
    }
    return next;
  }

  std::array<PartnerReach, 2> reaches_;
};

template <bool KeepsLeft, bool KeepsRight>
auto interval_join(Duration from, Duration to, SourceLine line) {
  return Composite(
      "IntervalJoin", line, [=]<class L, class R>(const std::tuple<PCollection<L>, PCollection<R>>& inputs) {
        if constexpr (require_co_groupable<L, R>()) {
          const auto& [left, right] = inputs;
          require_sane_span(builder_of(left), from);
          require_sane_span(builder_of(left), to);
          if (from > to) builder_of(left).refuse("the interval ends before it starts; give its earlier end first");
          using Rules = IntervalJoinRules<typename L::Key, typename L::Value, typename R::Value, KeepsLeft, KeepsRight>;
          using Out = typename Rules::Out;
          const graph::StepId step = add_time_keyed_step(both_sides(left, right), "Pair", Rules(from, to));
          return PCollection<Out>(left.pipeline(), builder_of(left).add_output(step, element_type<Out>()));
        } else {
          return Rejected{};
        }
      });
}

}  // namespace detail

/// Joins `std::tuple(left, right)` by key, into `KV<K, std::pair<A, B>>`, where the right value's time is from `from`
/// to `to` after the left one's. Both ends are included, and either may be negative. A pair has the later of its times.
///
/// An outer join also emits each value that had no partner, once the watermark has passed the last time at which one
/// could be. The side that is then missing is optional.
struct IntervalJoin {
  /// Emits only the values that have a partner.
  static auto inner(Duration from, Duration to, SourceLine line = SourceLine::current()) {
    return detail::interval_join<false, false>(from, to, line);
  }

  /// Also emits each left value that has no partner.
  static auto left_outer(Duration from, Duration to, SourceLine line = SourceLine::current()) {
    return detail::interval_join<true, false>(from, to, line);
  }

  /// Also emits each right value that has no partner.
  static auto right_outer(Duration from, Duration to, SourceLine line = SourceLine::current()) {
    return detail::interval_join<false, true>(from, to, line);
  }

  /// Also emits each value of either side that has no partner.
  static auto full_outer(Duration from, Duration to, SourceLine line = SourceLine::current()) {
    return detail::interval_join<true, true>(from, to, line);
  }
};

}  // namespace millrace

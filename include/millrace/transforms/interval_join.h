#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

#include "millrace/transforms/both_sides.h"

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

  explicit IntervalSide(const std::string& name) : kept(name), alone(name + " alone") {}

  struct Nothing {
    explicit Nothing(const std::string&) {}
  };

  OrderedListState<V> kept;

  /// An outer side's values are here until they have had a partner, and only then in `kept`.
  std::conditional_t<IsOuter, OrderedListState<V>, Nothing> alone;
};

/// A pair is emitted as the later of its two values comes. A value is kept until the watermark has passed the end of
/// its reach.
template <class K, class A, class B, bool KeepsLeft, bool KeepsRight>
class IntervalJoinFn {
 public:
  using Pair = std::pair<std::conditional_t<KeepsRight, std::optional<A>, A>,
                         std::conditional_t<KeepsLeft, std::optional<B>, B>>;
  using Out = Output<KV<K, Pair>>;

  struct State {
    IntervalSide<A, KeepsLeft> left{"left"};
    IntervalSide<B, KeepsRight> right{"right"};
    EventTimer expiry{"expiry"};
    KeyWatermark watermark;
  };

  IntervalJoinFn(Duration from, Duration to) : reaches_{{{from, to}, {-to, -from}}} {}

  void process(KV<K, std::variant<A, B>>&& element, Timestamp time, State& state, Out& out) const {
    if (state.watermark.drop_if_late()) return;
    if (auto* left = std::get_if<0>(&element.value)) add<0>(element.key, std::move(*left), time, state, out);
    if (auto* right = std::get_if<1>(&element.value)) add<1>(element.key, std::move(*right), time, state, out);
  }

  void on_timer(const K& key, State& state, Out& out) const {
    expire<0>(key, state, out);
    expire<1>(key, state, out);
    set_timer(state);
  }

 private:
  template <std::size_t Side>
  static auto& side(State& state) {
    if constexpr (Side == 0) return state.left;
    else return state.right;
  }

  template <std::size_t Side, class Own, class Other>
  static void emit(const K& key, Timestamp time, Own&& own, Other&& other, Out& out) {
    if constexpr (Side == 0) out.emit_at(time, {key, Pair(std::forward<Own>(own), std::forward<Other>(other))});
    else out.emit_at(time, {key, Pair(std::forward<Other>(other), std::forward<Own>(own))});
  }

  template <std::size_t Side, class V>
  void add(const K& key, V&& value, Timestamp time, State& state, Out& out) const {
    auto& own = side<Side>(state);
    const bool has_partner = pair_up<Side>(key, value, time, state, out);
    const bool may_get_more = time + reaches_[Side].to >= state.watermark.read();
    OrderedListState<V>* list = &own.kept;
    if constexpr (std::remove_reference_t<decltype(own)>::kIsOuter) {
      if (!has_partner && !may_get_more) emit<Side>(key, time, std::forward<V>(value), std::nullopt, out);
      if (!has_partner) list = &own.alone;
    }
    if (!may_get_more) return;
    const bool is_first = time < list->first_time();
    list->add(time, std::forward<V>(value));
    if (is_first) set_timer(state);
  }

  /// Returns whether the value has a partner.
  template <std::size_t Side, class V>
  bool pair_up(const K& key, const V& value, Timestamp time, State& state, Out& out) const {
    auto& other = side<1 - Side>(state);
    const Timestamp from = time + reaches_[Side].from;
    const Timestamp end = time + reaches_[Side].to + Duration(1);
    if constexpr (std::remove_reference_t<decltype(other)>::kIsOuter) {
      if (other.alone.first_time() < end) {
        for (const auto partner : other.alone.read_range(from, end)) other.kept.add(partner.time, partner.value);
        other.alone.erase_range(from, end);
      }
    }
    if (other.kept.empty()) return false;
    const auto partners = other.kept.read_range(from, end);
    for (const auto partner : partners) emit<Side>(key, std::max(time, partner.time), value, partner.value, out);
    return !partners.empty();
  }

  template <std::size_t Side>
  void expire(const K& key, State& state, Out& out) const {
    auto& own = side<Side>(state);
    const Duration reach = reaches_[Side].to;
    const Timestamp limit = due_before(state.watermark) - reach;
    if (own.kept.first_time() < limit) own.kept.erase_before(limit);
    if constexpr (std::remove_reference_t<decltype(own)>::kIsOuter) {
      own.alone.take_before(limit, [&](auto&& item) {
        const Timestamp time = std::min(std::max(item.time, item.time + reach), kEndOfGlobalWindow);
        emit<Side>(key, time, std::move(item.value), std::nullopt, out);
      });
    }
  }

  /// A wake that only frees values is put off a little, so that it frees several.
  template <std::size_t Side>
  Timestamp next_wake(State& state) const {
    auto& own = side<Side>(state);
    const PartnerReach& reach = reaches_[Side];
    Timestamp next = own.kept.empty() ? kNoTime : own.kept.first_time() + reach.to + ((reach.to - reach.from) / 8);
    if constexpr (std::remove_reference_t<decltype(own)>::kIsOuter) {
      if (!own.alone.empty()) next = std::min(next, own.alone.first_time() + reach.to);
    }
    return next;
  }

  void set_timer(State& state) const {
    const Timestamp next = std::min(next_wake<0>(state), next_wake<1>(state));
    if (next != kNoTime) state.expiry.set(next);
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
          using Fn = IntervalJoinFn<typename L::Key, typename L::Value, typename R::Value, KeepsLeft, KeepsRight>;
          return both_sides(left, right) | named("Pair", ParDo(Fn(from, to)));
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
  static auto inner(Duration from, Duration to, SourceLine line = SourceLine::current()) {
    return detail::interval_join<false, false>(from, to, line);
  }
  static auto left_outer(Duration from, Duration to, SourceLine line = SourceLine::current()) {
    return detail::interval_join<true, false>(from, to, line);
  }
  static auto right_outer(Duration from, Duration to, SourceLine line = SourceLine::current()) {
    return detail::interval_join<false, true>(from, to, line);
  }
  static auto full_outer(Duration from, Duration to, SourceLine line = SourceLine::current()) {
    return detail::interval_join<true, true>(from, to, line);
  }
};

}  // namespace millrace

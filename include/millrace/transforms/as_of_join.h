#pragma once

#include <algorithm>
#include <iterator>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

#include "millrace/transforms/both_sides.h"
#include "millrace/transforms/time_keyed.h"

namespace millrace {
namespace detail {

/// An event waits until the watermark has passed it, since until then an earlier version may still come.
template <class K, class A, class B, bool IsOuter>
struct AsOfJoinFn {
  using Out = Output<KV<K, std::pair<A, std::conditional_t<IsOuter, std::optional<B>, B>>>>;

  struct State {
    OrderedListState<A> events{"events"};
    OrderedMapState<Timestamp, B> versions{"versions"};
    EventTimer next{"next"};
    KeyWatermark watermark;
  };

  void process(KV<K, std::variant<A, B>>&& element, Timestamp time, State& state) const {
    if (auto* version = std::get_if<1>(&element.value)) {
      // A late version is kept, or the table would stay out of date for all later events.
      state.versions.put(time, std::move(*version));
      set_timer(state);
    } else if (!state.watermark.drop_if_late()) {
      const bool is_first = time < state.events.first_time();
      state.events.add(time, std::get<0>(std::move(element.value)));
      if (is_first) set_timer(state);
    }
  }

  void on_timer(const K& key, State& state, Out& out) const {
    const Timestamp limit = due_before(state.watermark.read());
    state.events.take_before(limit, [&](auto&& event) {
      const auto version = state.versions.read().floor(event.time);
      if (version != state.versions.read().end() && !is_too_old(version->first, event.time)) {
        out.emit_at(event.time, {key, {std::move(event.value), version->second}});
      } else if constexpr (IsOuter) {
        out.emit_at(event.time, {key, {std::move(event.value), std::nullopt}});
      }
    });

    // Of the versions that the watermark has passed, only the last can still be in force.
    const auto current = state.versions.read().floor(limit - Duration(1));
    if (current != state.versions.read().end()) {
      const Timestamp since = current->first;
      state.versions.erase_before(is_too_old(since, limit) ? limit : since);
    }
    set_timer(state);
  }

  bool is_too_old(Timestamp version, Timestamp event) const { return longest_age && event - version > *longest_age; }

  /// The key is woken for its first event, and to forget its first version.
  void set_timer(State& state) const {
    Timestamp next = state.events.first_time();
    const auto& versions = state.versions.read();
    if (auto version = versions.begin(); version != versions.end()) {
      if (longest_age) next = std::min(next, version->first + *longest_age);
      if (++version != versions.end()) next = std::min(next, version->first);
    }
    if (next != kNoTime) state.next.set(next);
  }

  std::optional<Duration> longest_age;
};

template <bool IsOuter>
auto as_of_join(std::optional<Duration> longest_age, SourceLine line) {
  return Composite("AsOfJoin", line, [=]<class L, class R>(const std::tuple<PCollection<L>, PCollection<R>>& inputs) {
    if constexpr (require_co_groupable<L, R>()) {
      const auto& [events, versions] = inputs;
      const Duration age = longest_age.value_or(Duration(0));
      require_sane_span(builder_of(events), age);
      if (age < Duration(0)) builder_of(events).refuse("the longest age of a version cannot be negative");
      using Fn = AsOfJoinFn<typename L::Key, typename L::Value, typename R::Value, IsOuter>;
      return both_sides(events, versions) | named("Pair", ParDo(Fn{longest_age}));
    } else {
      return Rejected{};
    }
  });
}

}  // namespace detail

/// Joins `std::tuple(events, versions)` by key, into `KV<K, std::pair<A, B>>`. Each event gets the latest version whose
/// time is not after its own, unless that is more than `longest_age` older. A result has its event's time.
struct AsOfJoin {
  /// An event with no such version is left out.
  static auto inner(std::optional<Duration> longest_age = {}, SourceLine line = SourceLine::current()) {
    return detail::as_of_join<false>(longest_age, line);
  }

  /// The version is optional.
  static auto left_outer(std::optional<Duration> longest_age = {}, SourceLine line = SourceLine::current()) {
    return detail::as_of_join<true>(longest_age, line);
  }
};

}  // namespace millrace

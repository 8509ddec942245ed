#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "millrace/transforms/pattern_rules.h"

namespace millrace {

/// The events that a pattern has taken, in order. There is at least one.
template <class V>
struct Match {
  /// One event of a match, with its timestamp.
  struct Event {
    V value;
    Timestamp time;
    std::uint32_t step;  ///< Steps count from 0, and an absence is none.
  };

  const V& first() const { return events.front().value; }
  const V& last() const { return events.back().value; }

  /// The events that the step of this number has taken.
  std::span<const Event> step(std::uint32_t number) const {
    return std::ranges::equal_range(events, number, {}, &Event::step);
  }

  std::vector<Event> events;
};

/// A sequence of events to look for. A condition takes the event and, after the first step, may also take the
/// `Match<V>` so far. It must give the same answer whenever it is asked, and any thread may ask.
template <class V>
class Pattern {
 public:
  template <std::predicate<const V&> Condition>
  static Pattern begin(Condition condition) {
    return Pattern().followed_by(std::move(condition));
  }

  /// The next step takes the first later event that meets the condition.
  template <class Condition>
  [[nodiscard]] Pattern followed_by(Condition condition) const {
    Pattern longer = with_condition(std::move(condition));
    longer.rules_.steps.push_back({.condition = conditions_.size()});
    return longer;
  }

  /// The same, but no other event of the key may come between.
  template <class Condition>
  [[nodiscard]] Pattern next(Condition condition) const {
    Pattern longer = followed_by(std::move(condition));
    longer.rules_.steps.back().is_next = true;
    return longer;
  }

  /// No such event may come before the next step does or, if there is none, within the time limit.
  template <class Condition>
  [[nodiscard]] Pattern not_followed_by(Condition condition) const {
    Pattern longer = with_condition(std::move(condition));
    longer.rules_.steps.back().forbidden_after.push_back(conditions_.size());
    return longer;
  }

  // These repeat the last step.
  [[nodiscard]] Pattern times(std::uint32_t count) const { return times(count, count); }
  [[nodiscard]] Pattern at_least(std::uint32_t count) const { return times(count, detail::PatternRules::kNoLimit); }
  [[nodiscard]] Pattern times(std::uint32_t least, std::uint32_t most) const {
    Pattern copy = *this;
    copy.rules_.last_step().least = least;
    copy.rules_.last_step().most = most;
    return copy;
  }

  /// No other event of the key may come between the last step's repetitions.
  [[nodiscard]] Pattern consecutively() const {
    Pattern copy = *this;
    copy.rules_.last_step().is_consecutive = true;
    return copy;
  }

  /// The last event may be at most this long after the first. Every pattern needs such a limit.
  [[nodiscard]] Pattern within(Duration limit) const {
    Pattern copy = *this;
    copy.rules_.within = limit;
    return copy;
  }

  // The rest is for `FindMatches`.

  /// A step's condition, in the one form that `FindMatches` calls.
  struct StoredCondition {
    std::function<bool(const V&, const Match<V>&)> test;
    bool takes_match;
  };

  const detail::PatternRules& rules() const { return rules_; }
  const std::vector<StoredCondition>& conditions() const { return conditions_; }

 private:
  Pattern() = default;

  template <class Condition>
  Pattern with_condition(Condition condition) const {
    Pattern copy = *this;
    if constexpr (std::predicate<const Condition&, const V&>) {
      const auto test = [condition](const V& event, const Match<V>&) -> bool { return std::invoke(condition, event); };
      copy.conditions_.push_back({test, false});
    } else {
      static_assert(std::predicate<const Condition&, const V&, const Match<V>&>,
                    "Pattern: a condition takes (const V&) or (const V&, const Match<V>&), and returns bool.");
      copy.conditions_.push_back({std::move(condition), true});
    }
    return copy;
  }

  detail::PatternRules rules_;
  std::vector<StoredCondition> conditions_;
};

}  // namespace millrace

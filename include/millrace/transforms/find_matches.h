#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <type_traits>
#include <utility>

#include "millrace/transforms/both_sides.h"
#include "millrace/transforms/matching_rules.h"

namespace millrace {

/// The result of `FindMatches` under `with_timeouts()`.
template <class K, class V>
struct MatchesAndTimeouts {
  PCollection<KV<K, Match<V>>> matches;
  PCollection<KV<K, Match<V>>> timed_out;  ///< The partial matches whose time ran out.
};

namespace detail {

/// The transform that `FindMatches` returns.
template <class V, bool HasTimeouts>
class MatchFinder : public LibraryTransform {
 public:
  MatchFinder(const LibraryTransform& base, Pattern<V> pattern, const MatchOptions& options)
      : LibraryTransform(base), pattern_(std::move(pattern)), options_(options) {}

  /// Every partial match goes on by itself, so an event may be in several matches.
  [[nodiscard]] MatchFinder overlapping() const {
    MatchFinder copy = *this;
    copy.options_.overlaps = true;
    return copy;
  }

  /// The job fails if a key's partial matches hold more events than this, taken together.
  [[nodiscard]] MatchFinder with_limit(std::size_t events) const {
    MatchFinder copy = *this;
    copy.options_.most_events = events;
    return copy;
  }

  /// The result is a `MatchesAndTimeouts`.
  [[nodiscard]] MatchFinder<V, true> with_timeouts() const {
    return {*this, pattern_, {options_.overlaps, true, options_.most_events}};
  }

  template <class In>
  auto expand(const PCollection<In>& events) const {
    if constexpr (!require_groupable<In>()) {
      return Rejected{};
    } else if constexpr (!std::is_same_v<typename In::Value, V>) {
      static_assert(kNever<In>, "FindMatches: a Pattern<V> needs a PCollection of KV<K, V>, with the same V.");
      return Rejected{};
    } else {
      graph::Builder& builder = builder_of(events);
      require_global_window(builder, events.id());
      require_sane_span(builder, pattern_.rules().within);
      if (const std::string fault = pattern_.rules().find_fault(); !fault.empty()) builder.refuse(fault);
      using Rules = MatchingRules<typename In::Key, V>;
      using Found = typename Rules::Out;
      const graph::StepId step = add_time_keyed_step(relevant(events), "Find", Rules(pattern_, options_));
      const auto add_output = [&] {
        return PCollection<Found>(events.pipeline(), builder.add_output(step, element_type<Found>()));
      };
      if constexpr (!HasTimeouts) return add_output();
      else return MatchesAndTimeouts<typename In::Key, V>{add_output(), add_output()};
    }
  }

 private:
  /// Leaves out the events that can play no part, so that they need not wait to be put in order.
  template <class In>
  PCollection<In> relevant(const PCollection<In>& events) const {
    const auto& all = pattern_.conditions();
    if (!pattern_.rules().ignores_other_events() || std::ranges::any_of(all, &Pattern<V>::StoredCondition::takes_match))
      return events;
    return events |
           named("Relevant", Filter([all, none = Match<V>()](const In& event) {
                   return std::ranges::any_of(all, [&](const auto& each) { return each.test(event.value, none); });
                 }));
  }

  Pattern<V> pattern_;
  MatchOptions options_;
};

}  // namespace detail

/// Finds a pattern among each key's events, in time order, and gives `KV<K, Match<V>>`. Matches do not overlap: the
/// next starts after the last event of the one before. A match has the time at which it became certain. It has the
/// settings of `MatchFinder`.
template <class V>
detail::MatchFinder<V, false> FindMatches(Pattern<V> pattern, SourceLine line = SourceLine::current()) {
  return {{"FindMatches", line}, std::move(pattern), {}};
}

}  // namespace millrace

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "millrace/transforms/both_sides.h"
#include "millrace/transforms/pattern.h"

namespace millrace {

template <class K, class V>
struct MatchesAndTimeouts {
  PCollection<KV<K, Match<V>>> matches;
  PCollection<KV<K, Match<V>>> timed_out;  ///< The partial matches whose time ran out.
};

namespace detail {

struct MatchOptions {
  bool overlaps = false;
  bool emits_timeouts = false;
  std::size_t most_events = 100'000;
};

[[noreturn]] void throw_too_many_partial_matches(std::size_t partials, std::size_t most_events);
[[noreturn]] void throw_pattern_changed();

/// Each event that meets the first condition starts a partial match. That never forks, so a key has no more of them
/// than it has events within the time limit.
template <class K, class V>
class FindMatchesFn {
 public:
  using Result = KV<K, Match<V>>;

  struct Partial {
    Match<V> match;
    PatternPlace place;
    std::int64_t first_number;  ///< A key's events are numbered, since several may have one time.
    std::int64_t last_number;
  };

  struct Partials {
    std::uint64_t pattern = 0;
    std::int64_t last_number = 0;
    std::vector<Partial> all;  ///< The oldest is first.
  };

  struct State {
    ValueState<Partials> partials{"partials"};
    EventTimer time_limit{"time_limit"};
  };

  FindMatchesFn(const Pattern<V>& pattern, const MatchOptions& options)
      : pattern_(pattern), fingerprint_(pattern.rules().fingerprint()), options_(options) {}

  void process(const KV<K, V>& event, Timestamp time, State& state, Output<Result>& out, MultiOutput&) {
    known_.assign(pattern_.conditions().size(), Known::kNotAsked);
    Tester tester(*this, event.value);
    const bool starts = tester.meets(0);
    if (!starts && !state.partials.has_value()) return;

    Partials& partials = open(state);
    const std::int64_t number = ++partials.last_number;
    const std::int64_t oldest_before = partials.all.empty() ? 0 : partials.all.front().first_number;
    std::size_t events = 0;
    keep_if(partials.all, [&](Partial& partial) {
      tester.so_far = &partial.match;
      const PatternRules::Move move = rules().move(partial.place, tester);
      if (move == PatternRules::Move::kTake) {
        partial.match.events.push_back({event.value, time, partial.place.step});
        partial.last_number = number;
      }
      events += partial.match.events.size();
      return move != PatternRules::Move::kFail;
    });
    if (events > options_.most_events) throw_too_many_partial_matches(partials.all.size(), options_.most_events);
    if (starts) start(partials.all.emplace_back(Partial{{}, {}, number, number}).match, event.value, time);

    end_partials(partials, [&](Partial& partial) {
      if (!rules().is_complete(partial.place)) return Ending::kNone;
      out.emit({event.key, std::move(partial.match)});
      return Ending::kMatch;
    });
    if (partials.all.empty() || partials.all.front().first_number != oldest_before) close(state, partials);
  }

  void on_timer(const K& key, State& state, Output<Result>& out, MultiOutput& outputs) const {
    Partials& partials = open(state);
    if (!partials.all.empty()) time_out(key, deadline_of(partials.all.front()), partials, out, outputs);
    close(state, partials);
  }

  /// A timer cannot set another once the job is draining.
  void on_window_expiration(const K& key, State& state, Output<Result>& out, MultiOutput& outputs) const {
    time_out(key, kNoTime, open(state), out, outputs);
  }

  const TupleTag<Result> matches_tag{"matches"};
  const TupleTag<Result> timed_out_tag{"timed_out"};

 private:
  enum class Known : std::uint8_t { kNotAsked, kMeets, kFails };
  enum class Ending : std::uint8_t { kNone, kMatch, kTimeout };

  /// A condition on the event alone is tested once, however many partial matches ask.
  struct Tester final : ConditionTester {
    Tester(FindMatchesFn& owner, const V& value) : fn(owner), event(value), so_far(&owner.no_match_) {}

    bool meets(std::size_t number) override {
      Known& known = fn.known_[number];
      if (known != Known::kNotAsked) return known == Known::kMeets;
      const auto& condition = fn.pattern_.conditions()[number];
      const bool result = condition.test(event, *so_far);
      if (!condition.takes_match) known = result ? Known::kMeets : Known::kFails;
      return result;
    }

    FindMatchesFn& fn;
    const V& event;
    const Match<V>* so_far;
  };

  const PatternRules& rules() const { return pattern_.rules(); }
  Timestamp deadline_of(const Partial& partial) const { return partial.match.events.front().time + rules().within; }

  static void start(Match<V>& match, const V& value, Timestamp time) {
    constexpr std::size_t kUsualEvents = 4;
    match.events.reserve(kUsualEvents);
    match.events.push_back({value, time, 0});
  }

  /// Unlike `std::erase_if`, this lets `keep` change each of them, and asks it in order.
  template <class Keep>
  static void keep_if(std::vector<Partial>& all, const Keep& keep) {
    auto end = all.begin();
    for (Partial& partial : all) {
      if (!keep(partial)) continue;
      if (&*end != &partial) *end = std::move(partial);
      ++end;
    }
    all.erase(end, all.end());
  }

  /// Offers each partial match to `end`, oldest first. Unless matches may overlap, one that ends as a match takes with
  /// it all that had begun by its last event.
  template <class End>
  void end_partials(Partials& partials, const End& end) const {
    std::int64_t used_through = 0;
    keep_if(partials.all, [&](Partial& partial) {
      if (partial.first_number <= used_through) return false;
      const Ending ending = end(partial);
      if (ending == Ending::kMatch && !options_.overlaps) used_through = partial.last_number;
      return ending == Ending::kNone;
    });
    if (used_through != 0) keep_if(partials.all, [&](const Partial& each) { return each.first_number > used_through; });
  }

  void time_out(const K& key, Timestamp now, Partials& partials, Output<Result>& out, MultiOutput& outputs) const {
    end_partials(partials, [&](Partial& partial) {
      if (deadline_of(partial) > now) return Ending::kNone;
      const bool is_match = rules().is_enough(partial.place);
      if (is_match) out.emit({key, std::move(partial.match)});
      if (!is_match && options_.emits_timeouts) outputs[timed_out_tag].emit({key, std::move(partial.match)});
      return is_match ? Ending::kMatch : Ending::kTimeout;
    });
  }

  Partials& open(State& state) const {
    if (!state.partials.has_value()) state.partials.write({.pattern = fingerprint_, .all = {}});
    Partials& partials = state.partials.edit();
    if (partials.pattern != fingerprint_) throw_pattern_changed();
    return partials;
  }

  void close(State& state, const Partials& partials) const {
    if (!partials.all.empty()) return state.time_limit.set(deadline_of(partials.all.front()));
    state.partials.clear();
    state.time_limit.clear();
  }

  Pattern<V> pattern_;
  std::uint64_t fingerprint_;
  MatchOptions options_;
  std::vector<Known> known_;
  Match<V> no_match_;
};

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
      const graph::Builder& builder = builder_of(events);
      require_global_window(builder, events.id());
      require_sane_span(builder, pattern_.rules().within);
      if (const std::string fault = pattern_.rules().find_fault(); !fault.empty()) builder.refuse(fault);
      const FindMatchesFn<typename In::Key, V> fn(pattern_, options_);
      const PCollectionTuple found = relevant(events) | named("Find", ParDo(fn).in_time_order().with_output_tags(
                                                                          fn.matches_tag, fn.timed_out_tag));
      if constexpr (!HasTimeouts) return found[fn.matches_tag];
      else return MatchesAndTimeouts<typename In::Key, V>{found[fn.matches_tag], found[fn.timed_out_tag]};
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
/// next starts after the last event of the one before. A match has the time at which it became certain.
template <class V>
detail::MatchFinder<V, false> FindMatches(Pattern<V> pattern, SourceLine line = SourceLine::current()) {
  return {{"FindMatches", line}, std::move(pattern), {}};
}

}  // namespace millrace

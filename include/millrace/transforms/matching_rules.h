#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "millrace/transforms/pattern.h"
#include "millrace/transforms/time_keyed.h"

namespace millrace::detail {

struct MatchOptions {
  bool overlaps = false;
  bool emits_timeouts = false;
  std::size_t most_events = 100'000;
};

[[noreturn]] void throw_too_many_partial_matches(std::size_t partials, std::size_t most_events);

template <class V>
struct PartialMatch {
  Match<V> match;
  PatternPlace place;
  Timestamp started_at;  ///< It is the first event's time. Every wake needs it, and here it costs no cache miss.

  // Events are numbered, since several may have one time. Only the order of one key's numbers matters.
  std::int64_t first_number;
  std::int64_t last_number;
};

/// A key's partial matches, oldest first, as a part of a `TimeKeyedEntry`. Their limit keeps them in memory.
template <class V>
struct PartialMatches {
  using Stored = std::vector<PartialMatch<V>>;

  bool empty() const { return all.empty(); }
  std::size_t bytes() const { return heap_size(all); }
  void prefetch() const { __builtin_prefetch(all.data()); }
  static void page_out(stage::PageOut) {}
  static void visit_pages(const stage::PageVisitor&) {}
  void encode(Encoder& out) const { millrace::encode(all, out); }
  void decode(Decoder& in, const Evolution* evolution, const stage::KeyEntry&) {
    read_evolved(in, evolution, [this](Decoder& current) { all = millrace::decode<Stored>(current); });
  }

  /// Unlike `std::erase_if`, this lets `keep` change each of them, and asks it in order.
  template <class Keep>
  void keep_if(const Keep& keep) {
    auto end = all.begin();
    for (PartialMatch<V>& partial : all) {
      if (!keep(partial)) continue;
      if (&*end != &partial) *end = std::move(partial);
      ++end;
    }
    all.erase(end, all.end());
  }

  Stored all{};
};

/// Events wait until the watermark has passed them, and are then taken in order. Each that meets the first condition
/// starts a partial match. That never forks, so a key has no more of them than it has events within the time limit.
template <class K, class V>
class MatchingRules {
 public:
  using In = KV<K, V>;
  using Out = KV<K, Match<V>>;

  struct State {
    static void for_each_part(auto& state, const auto& visit) {
      visit("waiting events", state.waiting);
      visit("partial matches", state.partials);
    }

    TimeList<V> waiting;
    PartialMatches<V> partials;
  };

  MatchingRules(Pattern<V> pattern, const MatchOptions& options) : pattern_(std::move(pattern)), options_(options) {}

  std::string describe() const { return rules().describe(); }

  static void add(In&& event, Timestamp time, State& state, const TimeCall& call) {
    state.waiting.add(time, std::move(event.value), call.entry);
  }

  void wake(std::string_view encoded_key, State& state, const TimeCall& call) {
    const K key = decode_stored<K>(encoded_key);
    state.waiting.take_before(call.watermark, call.entry, [&](Timestamp time, const V& event) {
      time_out(key, time, state.partials, call);
      try {
        offer(key, event, time, state.partials, call);
      } catch (...) {
        const In failed{key, event};
        call.step.fail_for(element_type<In>(), &failed);
      }
    });
    time_out(key, call.watermark, state.partials, call);
  }

  Timestamp next_wake(const State& state) const {
    const Timestamp waiting = state.waiting.first_time();
    return state.partials.empty() ? waiting : std::min(waiting, deadline_of(state.partials.all.front()));
  }

 private:
  using Partial = PartialMatch<V>;
  enum class Known : std::uint8_t { kNotAsked, kMeets, kFails };
  enum class Ending : std::uint8_t { kNone, kMatch, kTimeout };

  /// A condition on the event alone is tested once, however many partial matches ask.
  struct Tester final : ConditionTester {
    Tester(MatchingRules& rules, const V& value) : owner(rules), event(value), so_far(&rules.no_match_) {
      owner.known_.assign(owner.pattern_.conditions().size(), Known::kNotAsked);
    }

    bool meets(std::size_t number) override {
      Known& known = owner.known_[number];
      if (known != Known::kNotAsked) return known == Known::kMeets;
      const auto& condition = owner.pattern_.conditions()[number];
      const bool result = condition.test(event, *so_far);
      if (!condition.takes_match) known = result ? Known::kMeets : Known::kFails;
      return result;
    }

    MatchingRules& owner;
    const V& event;
    const Match<V>* so_far;
  };

  const PatternRules& rules() const { return pattern_.rules(); }
  Timestamp deadline_of(const Partial& partial) const { return partial.started_at + rules().within; }

  void offer(const K& key, const V& event, Timestamp time, PartialMatches<V>& partials, const TimeCall& call) {
    Tester tester(*this, event);
    std::int64_t number = 1;
    for (const Partial& partial : partials.all) number = std::max(number, partial.last_number + 1);

    std::size_t events = 0;
    partials.keep_if([&](Partial& partial) {
      tester.so_far = &partial.match;
      const PatternRules::Move move = rules().move(partial.place, tester);
      if (move == PatternRules::Move::kTake) {
        partial.match.events.push_back({event, time, partial.place.step});
        partial.last_number = number;
      }
      events += partial.match.events.size();
      return move != PatternRules::Move::kFail;
    });
    if (events > options_.most_events) throw_too_many_partial_matches(partials.all.size(), options_.most_events);
    if (tester.meets(0)) partials.all.push_back({{{{event, time, 0}}}, {}, time, number, number});

    end_partials(partials, [&](Partial& partial) {
      if (!rules().is_complete(partial.place)) return Ending::kNone;
      call.output<Out>().emit_at(time, {key, std::move(partial.match)});
      return Ending::kMatch;
    });
  }

  /// Ends the partial matches whose time limits are before `now`.
  void time_out(const K& key, Timestamp now, PartialMatches<V>& partials, const TimeCall& call) const {
    if (partials.empty() || deadline_of(partials.all.front()) >= now) return;
    end_partials(partials, [&](Partial& partial) {
      const Timestamp deadline = deadline_of(partial);
      if (deadline >= now) return Ending::kNone;
      const bool is_match = rules().is_enough(partial.place);
      if (is_match || options_.emits_timeouts) {
        call.output<Out>(is_match ? 0 : 1)
            .emit_at(std::min(deadline, kEndOfGlobalWindow), {key, std::move(partial.match)});
      }
      return is_match ? Ending::kMatch : Ending::kTimeout;
    });
  }

  /// Offers each partial match to `end`, oldest first. Unless matches may overlap, one that ends as a match takes with
  /// it all that had begun by its last event.
  template <class End>
  void end_partials(PartialMatches<V>& partials, const End& end) const {
    std::int64_t used_through = 0;
    const auto is_unused = [&used_through](const Partial& partial) { return partial.first_number > used_through; };
    partials.keep_if([&](Partial& partial) {
      if (!is_unused(partial)) return false;
      const Ending ending = end(partial);
      if (ending == Ending::kMatch && !options_.overlaps) used_through = partial.last_number;
      return ending == Ending::kNone;
    });
    if (used_through != 0) partials.keep_if(is_unused);
  }

  Pattern<V> pattern_;
  MatchOptions options_;
  std::vector<Known> known_;
  Match<V> no_match_;
};

}  // namespace millrace::detail

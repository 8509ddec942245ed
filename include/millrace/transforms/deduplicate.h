#pragma once

#include <algorithm>
#include <utility>

#include "millrace/transforms/pairs.h"

namespace millrace {
namespace detail {

/// The only timer of its `State`, which can also say when it is due.
class SoleEventTimer : public EventTimer {
 public:
  using EventTimer::Timer;

  /// The timer must be set.
  Timestamp due() const { return state_cursor_.state->timers->first(TimeDomain::kEventTime)->time; }

 private:
  const stage::StateCursor& state_cursor_ = StateDeclaration::cursor();
};

// In both of these, the timer emits nothing, and so need not hold the watermark.

template <class K, class T>
struct DeduplicateByClockFn {
  struct State {
    ValueState<Unit> seen{"seen"};
    ProcessingTimer forget{"forget"};
  };

  void process(KV<K, T>&& pair, const Window& window, State& state, Output<KV<K, T>>& out) const {
    if (state.seen.has_value()) return;
    state.seen.write({});
    state.forget.set_after(within, window.max_timestamp());
    out.emit(std::move(pair));
  }

  static void on_timer(const K&, State& state) { state.seen.clear(); }

  Duration within;
};

/// Elements may come in any order and far ahead of the watermark, so the timer cannot say which are duplicates. This
/// keeps the time of each that it has emitted, until the watermark is too far past it for another to be near.
template <class K, class T>
struct DeduplicateByEventTimeFn {
  struct State {
    SetState<Timestamp> emitted{"emitted"};
    SoleEventTimer forget{"forget"};
    ValueState<Unit> seen{"seen"};  ///< Only checkpoint version 1 sets this. Its one time is known from the timer.
  };

  void process(KV<K, T>&& pair, Timestamp time, const Window& window, State& state, Output<KV<K, T>>& out) const {
    if (state.seen.has_value()) {
      state.emitted.insert(state.forget.due() - within);
      state.seen.clear();
    }
    const auto nearest = state.emitted.read().lower_bound(time - within);
    if (nearest != state.emitted.read().end() && *nearest <= time + within) return;
    state.emitted.insert(time);
    await_earliest(window, state);
    out.emit(std::move(pair));
  }

  void on_timer(const K&, FiredTimer timer, const Window& window, State& state) const {
    state.seen.clear();
    while (!state.emitted.read().empty() && earliest(state) + within <= timer.time)
      state.emitted.erase(earliest(state));
    if (!state.emitted.read().empty()) await_earliest(window, state);
  }

  static Timestamp earliest(const State& state) { return *state.emitted.read().begin(); }

  void await_earliest(const Window& window, State& state) const {
    state.forget.set(earliest(state) + within, window.max_timestamp());
  }

  Duration within;
};

template <class K, class T>
PCollection<KV<K, T>> first_of_each_key(const PCollection<KV<K, T>>& pairs, Duration within, TimeDomain domain) {
  // A longer time would behave no differently, and could overflow.
  within = std::min(within, kMaxTimestamp - kMinTimestamp);
  if (domain == TimeDomain::kEventTime) return pairs | named("Seen", ParDo(DeduplicateByEventTimeFn<K, T>{within}));
  return pairs | named("Seen", ParDo(DeduplicateByClockFn<K, T>{within}));
}

}  // namespace detail

/// Drops an element if its like was emitted in the same window, no more than `within` from it. Unlike `Distinct`, it
/// emits at once, and its state does not grow without end.
struct Deduplicate {
  /// Elements are alike if their encodings are equal.
  static auto values(Duration within, TimeDomain domain = TimeDomain::kProcessingTime,
                     SourceLine line = SourceLine::current()) {
    return detail::Composite("Deduplicate", line, [=]<class T>(const PCollection<T>& input) {
      if constexpr (detail::require_key<T>()) {
        return detail::first_of_each_key(input | Map([](T value) { return KV<T, Unit>{std::move(value), {}}; }), within,
                                         domain) |
               Keys();
      } else {
        return detail::Rejected{};
      }
    });
  }

  /// Elements are alike if `id_of` gives the same for them.
  template <class Fn>
  static auto by(Fn id_of, Duration within, TimeDomain domain = TimeDomain::kProcessingTime,
                 SourceLine line = SourceLine::current()) {
    return detail::Composite("Deduplicate", line, [=]<class T>(const PCollection<T>& input) {
      return detail::first_of_each_key(input | WithKeys(id_of), within, domain) | Values();
    });
  }
};

}  // namespace millrace

#include "millrace/dstream/batch_clock.h"

#include <algorithm>
#include <chrono>
#include <optional>

#include "millrace/base/clock.h"
#include "millrace/base/mutex.h"

namespace millrace {

Timestamp batch_end(Timestamp time, Duration interval) { return floor_to(time, interval) + interval; }

WindowInto<FixedWindows> IntoBatches(Duration interval, SourceLine line) {
  return WindowInto(FixedWindows(interval), line)
      .triggering(DefaultTrigger())
      .discarding()
      .with_allowed_lateness(Duration(0))
      .with_timestamp_combiner(TimestampCombiner::kEndOfWindow);
}

struct BatchClock::State {
  Timestamp read(Timestamp at_least = kMinTimestamp) MILLRACE_REQUIRES(mutex) {
    if (closed_at) return *closed_at;
    clock.raise_to(at_least);
    return clock.now();
  }

  Timestamp read_for_use(Timestamp at_least = kMinTimestamp) MILLRACE_REQUIRES(mutex) {
    const Timestamp now = read(at_least);
    start = start.value_or(now);
    return now;
  }

  Duration interval{};
  detail::Mutex mutex;
  SmoothClock clock MILLRACE_GUARDED_BY(mutex);
  Window skipped MILLRACE_GUARDED_BY(mutex){kMinTimestamp, kMinTimestamp};
  std::optional<Timestamp> start MILLRACE_GUARDED_BY(mutex);
  std::optional<Timestamp> closed_at MILLRACE_GUARDED_BY(mutex);
};

BatchClock::BatchClock(Duration interval) : state_(std::make_shared<State>()) { state_->interval = interval; }

Duration BatchClock::interval() const { return state_->interval; }

Timestamp BatchClock::now() const {
  const detail::Lock lock(state_->mutex);
  return state_->read_for_use();
}

Timestamp BatchClock::start() const {
  const detail::Lock lock(state_->mutex);
  const Timestamp now = state_->read_for_use();
  return state_->start.value_or(now);
}

bool BatchClock::is_closed() const {
  const detail::Lock lock(state_->mutex);
  return state_->closed_at.has_value();
}

void BatchClock::raise_to(Timestamp time) const {
  const detail::Lock lock(state_->mutex);
  state_->read(time);
}

void BatchClock::skip(Timestamp from, Timestamp to) const {
  const detail::Lock lock(state_->mutex);
  state_->skipped = {from, to};
}

Timestamp BatchClock::unless_skipped(Timestamp time) const {
  const detail::Lock lock(state_->mutex);
  return time >= state_->skipped.start && time < state_->skipped.end ? state_->skipped.end : time;
}

BatchClock::Turn BatchClock::begin_turn(ManualWatermark& watermark, const CheckpointInfo& run) const {
  const detail::Lock lock(state_->mutex);
  const Timestamp now = state_->read_for_use(watermark.current());
  const Timestamp end = state_->closed_at.value_or(batch_end(now, state_->interval));
  if (run.is_last_turn) state_->closed_at = end;
  watermark.advance_to(state_->closed_at.value_or(now));
  return {end, state_->closed_at ? state_->interval : end - now, !state_->closed_at};
}

}  // namespace millrace

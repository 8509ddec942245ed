#include <algorithm>

#include "base/step_detector.h"
#include "millrace/base/clock.h"
#include "millrace/transforms/sources.h"

namespace millrace {
namespace {

struct EmitNumbers {
  struct Cursor {
    std::int64_t next = 0;
    Timestamp started{};  ///< This and `first` set the pace.
    std::int64_t first = 0;
    detail::StepDetector steps{};
  };

  Cursor initial_restriction(const Bytes&) const { return {settings.range.begin, wall_time(), settings.range.begin}; }

  Continuation process(const Bytes&, CursorTracker<Cursor>& tracker, ManualWatermark& watermark,
                       Output<std::int64_t>& out) const {
    Cursor& cursor = tracker.cursor();
    if (!settings.time_of) clock->raise_to(watermark.current());
    const Timestamp now = clock->now();
    // Numbers are made up for after a pause, but not after a step of the clock between two runs.
    cursor.started += cursor.steps.step_before(now);
    // The pace starts afresh if the clock was set back on another machine, or the rate was lowered.
    if (settings.count != 0 && due_at(cursor) - now > settings.period) cursor.first = cursor.next;
    // A cluster may take seconds to get from the restriction to this call, and that is no backlog.
    if (cursor.next == cursor.first) cursor.started = now;
    if (!settings.time_of) watermark.advance_to(now);
    for (const std::int64_t due = count_due(cursor, now); cursor.next < settings.range.end;) {
      if (settings.time_of) watermark.advance_to(settings.time_of(cursor.next));
      // Short of a second, so that the watermark follows the clock between slow numbers.
      if (cursor.next - cursor.first >= due)
        return Continuation::resume_after(std::clamp(due_at(cursor) - now, Duration(1), Duration(500)));
      out.emit(cursor.next++);
      if (tracker.should_yield()) return Continuation::resume();
    }
    return Continuation::done();
  }

  double per_millisecond() const {
    return static_cast<double>(settings.count) / static_cast<double>(settings.period.count());
  }

  std::int64_t count_due(const Cursor& cursor, Timestamp now) const {
    if (settings.count == 0) return INT64_MAX;
    return 1 + static_cast<std::int64_t>(static_cast<double>((now - cursor.started).count()) * per_millisecond());
  }

  Timestamp due_at(const Cursor& cursor) const {
    return cursor.started +
           Duration(static_cast<std::int64_t>(static_cast<double>(cursor.next - cursor.first) / per_millisecond()));
  }

  UnboundedSequence::Settings settings;
  std::shared_ptr<SmoothClock> clock = std::make_shared<SmoothClock>();
};

struct EmitTicks {
  Timestamp initial_restriction(const Bytes&) const { return first.value_or(wall_time()); }

  Continuation process(const Bytes&, CursorTracker<Timestamp>& tracker, ManualWatermark& watermark,
                       Output<Timestamp>& out) const {
    // The clock had reached the last tick, whatever the system's has been set to since.
    if (!first || tracker.cursor() > *first) clock->raise_to(tracker.cursor() - interval);
    const Timestamp now = clock->now();
    for (Timestamp& next = tracker.cursor(); next < end;) {
      watermark.advance_to(next);
      if (next > now) return Continuation::resume_after(next - now);
      out.emit(std::exchange(next, next + interval));
      if (tracker.should_yield()) return Continuation::resume();
    }
    return Continuation::done();
  }

  Duration interval;
  std::optional<Timestamp> first;
  Timestamp end;
  std::shared_ptr<SmoothClock> clock = std::make_shared<SmoothClock>();
};

}  // namespace

UnboundedSequence UnboundedSequence::to(std::int64_t end) const {
  UnboundedSequence copy = *this;
  copy.settings_.range.end = end;
  return copy;
}

UnboundedSequence UnboundedSequence::with_rate(std::int64_t count, Duration period) const {
  UnboundedSequence copy = *this;
  copy.settings_.count = count > 0 ? count : -1;
  copy.settings_.period = period;
  return copy;
}

UnboundedSequence UnboundedSequence::with_timestamps(std::function<Timestamp(std::int64_t)> time_of) const {
  UnboundedSequence copy = *this;
  copy.settings_.time_of = std::move(time_of);
  return copy;
}

PCollection<std::int64_t> UnboundedSequence::expand(const PBegin& pipeline) const {
  if (settings_.count < 0 || (settings_.count > 0 && settings_.period <= Duration(0))) {
    builder_of(pipeline).refuse("a rate's count and period must be positive");
  }
  return pipeline | Impulse().for_source(SourceIdentity::numbers_from(settings_.range.begin)) |
         named("Emit", ParDo(EmitNumbers{settings_}));
}

PeriodicImpulse PeriodicImpulse::starting_at(Timestamp first) const {
  PeriodicImpulse copy = *this;
  copy.first_ = first;
  return copy;
}

PeriodicImpulse PeriodicImpulse::until(Timestamp end) const {
  PeriodicImpulse copy = *this;
  copy.end_ = end;
  return copy;
}

PCollection<Timestamp> PeriodicImpulse::expand(const PBegin& pipeline) const {
  if (interval_ <= Duration(0)) builder_of(pipeline).refuse("the interval must be positive");
  return pipeline | Impulse() | named("Emit", ParDo(EmitTicks{interval_, first_, end_}));
}

}  // namespace millrace

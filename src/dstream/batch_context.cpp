#include "millrace/dstream/batch_context.h"

#include <algorithm>
#include <utility>

#include "millrace/base/clock.h"
#include "millrace/transforms/map.h"
#include "millrace/transforms/sources.h"

namespace millrace::detail {
namespace {

struct EmitBatchTicks {
  struct Cursor {
    std::optional<Timestamp> next{};  ///< No batch before this is left.
    std::int64_t count = 0;

    // These say when the last turn was, by a clock that nobody can set.
    std::string boot{};
    Duration since_boot{};
  };

  static Cursor initial_restriction(const Bytes&) { return {}; }

  Continuation process(const Bytes&, CursorTracker<Cursor>& tracker, ManualWatermark& watermark,
                       const CheckpointInfo& run, Output<std::int64_t>& out) const {
    Cursor& cursor = tracker.cursor();
    const BatchClock::Turn turn = clock.begin_turn(watermark, run);
    skip_step_of_clock(cursor, turn.batch_end);
    for (Timestamp next = cursor.next.value_or(clock.start()); next < turn.batch_end;) {
      out.emit_at(next, cursor.count++);
      next = clock.unless_skipped(batch_end(next, clock.interval()));
      cursor.next = next;
    }
    return Continuation::resume_after(turn.time_left);
  }

  /// A job that was paused runs the batches that it missed. If the time of day has moved much further than the machine
  /// has run since then, the clock was stepped, and the rest of the gap had no batches.
  void skip_step_of_clock(Cursor& cursor, Timestamp present_end) const {
    constexpr Duration kLeastStep = std::chrono::seconds(5);
    const Duration since_boot = std::chrono::floor<Duration>(time_since_boot());
    const Duration pause = since_boot - std::exchange(cursor.since_boot, since_boot);
    if (std::exchange(cursor.boot, boot_id()) != boot_id() || boot_id().empty() || !cursor.next) return;
    const Timestamp missed_until = batch_end(*cursor.next + pause + pause / 8, clock.interval());
    const Timestamp first_of_this_run = floor_to(std::min(clock.start(), present_end), clock.interval());
    if (first_of_this_run - missed_until > kLeastStep) clock.skip(missed_until, first_of_this_run);
  }

  BatchClock clock;
};

PCollection<std::int64_t> add_ticks(const PBegin& pipeline, const BatchClock& clock, SourceLine line) {
  const graph::Builder::Scope scope(builder_of(pipeline), {.name = "Batches", .line = line, .built_in = true});
  if (clock.interval() <= Duration(0)) builder_of(pipeline).refuse("the batch interval must be positive");
  return pipeline | Impulse() | named("Tick", ParDo(EmitBatchTicks{clock})) | IntoBatches(clock.interval());
}

}  // namespace

BatchContext::BatchContext(const PBegin& pipeline, Duration interval, SourceLine line)
    : clock_(interval), ticks_(add_ticks(pipeline, clock_, line)) {
  builder_of(pipeline).stop_in_order();
  // It holds no handle on the pipeline, which would then own itself.
  builder_of(pipeline).on_complete([outputs = outputs_, ticks = ticks_.id(), interval](graph::Builder& builder) {
    if (outputs->empty()) return;
    add_output_step({PBegin(builder.shared_from_this()), ticks}, interval, std::exchange(*outputs, {}));
  });
}

bool BatchContext::is_all_there_is() const {
  return std::ranges::all_of(builder_of(ticks_).graph().steps,
                             [](const graph::Step& step) { return step.name.starts_with("Batches/"); });
}

PCollection<std::int64_t> BatchContext::zeros(Duration slide) const {
  return ticks_ | named("Zero", Map([](std::int64_t) { return std::int64_t{0}; })) | IntoBatches(slide);
}

}  // namespace millrace::detail

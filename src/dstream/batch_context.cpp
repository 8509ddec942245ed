#include "millrace/dstream/batch_context.h"

#include <algorithm>
#include <utility>

#include "base/step_detector.h"
#include "millrace/transforms/map.h"
#include "millrace/transforms/sources.h"

namespace millrace::detail {
namespace {

struct EmitBatchTicks {
  struct Cursor {
    std::optional<Timestamp> next{};  ///< No batch before this is left.
    std::int64_t count = 0;
    StepDetector steps{};
  };

  static Cursor initial_restriction(const Bytes&) { return {}; }

  Continuation process(const Bytes&, CursorTracker<Cursor>& tracker, ManualWatermark& watermark,
                       const CheckpointInfo& run, Output<std::int64_t>& out) const {
    Cursor& cursor = tracker.cursor();
    const BatchClock::Turn turn = clock.begin_turn(watermark, run);
    skip_step_of_clock(cursor);
    for (Timestamp next = cursor.next.value_or(clock.start()); next < turn.batch_end;) {
      out.emit_at(next, cursor.count++);
      next = clock.unless_skipped(batch_end(next, clock.interval()));
      cursor.next = next;
    }
    return Continuation::resume_after(turn.time_left);
  }

  /// A job that was paused runs the batches that it missed, but the time that a clock was stepped over had none.
  void skip_step_of_clock(Cursor& cursor) const {
    const Duration step = cursor.steps.step_before(wall_time());
    if (step == Duration(0) || !cursor.next) return;
    const Timestamp first_of_this_run = floor_to(clock.start(), clock.interval());
    clock.skip(batch_end(std::max(*cursor.next, clock.start() - step), clock.interval()), first_of_this_run);
  }

  BatchClock clock;
};

PCollection<std::int64_t> add_ticks(const PBegin& pipeline, const BatchClock& clock, SourceLine line) {
  const graph::Builder::Scope scope(builder_of(pipeline), {.name = "Batches", .line = line, .built_in = true});
  if (clock.interval() <= Duration(0)) builder_of(pipeline).refuse("the batch interval must be positive");
  return pipeline | Impulse() | named("Tick", ParDo(EmitBatchTicks{clock})) | IntoBatches(clock.interval());
}

}  // namespace

BatchContext::BatchContext(const PBegin& pipeline, const PipelineOptions& options, Duration interval, SourceLine line)
    : clock_(interval),
      limits_(std::make_shared<BatchLimits>(clock_, options)),
      ticks_(add_ticks(pipeline, clock_, line)) {
  builder_of(pipeline).stop_in_order();
  // It holds no handle on the pipeline, which would then own itself.
  builder_of(pipeline).on_complete(
      [outputs = outputs_, limits = limits_, ticks = ticks_.id(), interval](graph::Builder& builder) {
        limits->throttle_sources(builder, ticks);
        if (outputs->empty()) return;
        add_output_step({PBegin(builder.shared_from_this()), ticks}, interval, *limits, std::exchange(*outputs, {}));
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

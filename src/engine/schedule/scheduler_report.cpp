#include <algorithm>

#include "engine/schedule/scheduler.h"

namespace millrace::engine {
namespace {

using Holder = runner::StageStatus::Holder;

runner::JobStatus::Phase phase_for(Ending ending) {
  if (ending == Ending::kNone) return runner::JobStatus::Phase::kRunning;
  return ending == Ending::kStopping ? runner::JobStatus::Phase::kStopping : runner::JobStatus::Phase::kDraining;
}

/// Whether a worker has broken off its task here to drain a queue that the stage feeds.
bool is_relieving(const StageProgress& stage, const ProgressTracker& progress) {
  return std::ranges::any_of(stage.instances, [&](const StageInstance& instance) {
    const auto has_task = [&](const PlannedStage::Port& target) {
      const StageInstance* other = progress[target.stage].instance_of(instance.worker);
      return other != nullptr && other->task_hold != kNoTime;
    };
    return instance.task_hold != kNoTime && std::ranges::any_of(stage.plan.targets, has_task);
  });
}

bool feeds_busy_stage(const StageProgress& stage, const ProgressTracker& progress) {
  const auto is_in_task = [](const StageInstance& instance) { return instance.task_hold != kNoTime; };
  return std::ranges::any_of(stage.plan.targets, [&](const PlannedStage::Port& target) {
    return std::ranges::any_of(progress[target.stage].instances, is_in_task);
  });
}

/// Whether a source's restrictions are held back one by one, by the lanes that they feed.
bool feeds_full_lane(StageId id, const ProgressTracker& progress, const BackPressure& pressure) {
  return std::ranges::any_of(progress[id].plan.targets, [&](const PlannedStage::Port& target) {
    return pressure.holds_back_by_origin(id, target.stage) && progress[target.stage].queues.is_full();
  });
}

Holder holder_of(const StageProgress& stage, const ProgressTracker& progress) {
  const auto is_no_further = [&](StageId producer) { return progress[producer].announced <= stage.announced; };
  if (std::ranges::any_of(stage.plan.producers, is_no_further)) return Holder::kUpstream;
  if (stage.is_waiting()) return Holder::kSideInput;
  if (stage.plan.root == Root::kSplittable || stage.plan.producers.empty()) return Holder::kSource;
  if (stage.plan.has_state() && stage.lanes.earliest().hold <= stage.announced)
    return stage.plan.root == Root::kAwaiting ? Holder::kSideInput : Holder::kState;
  const bool awaits_checkpoint = !stage.queues.occupied().without(stage.queues.ready()).empty();
  return awaits_checkpoint ? Holder::kCheckpoint : Holder::kBacklog;
}

}  // namespace

void Scheduler::report(runner::JobStatus& status) const {
  const Plan& plan = spec_.plan();
  status.stages.resize(plan.stages.size());
  const SteadyTime now = clock_.now();
  const detail::Lock lock(mutex_);
  if (!has_started_) return;
  status.phase = phase_for(control_.ending());
  for (std::size_t place = 0; place < plan.order.size(); ++place) {
    const StageId id = plan.order[place];
    const StageProgress& stage = progress_[id];
    runner::StageStatus& each = status.stages[place];
    each.watermark = stage.announced;
    each.is_complete = stage.is_complete;
    if (has_been_discarded_) continue;

    const bool is_throttled =
        control_.takes_new_input() && (pressure_.flow(id) != Flow::kFree || feeds_full_lane(id, progress_, pressure_));
    // Slow calls further on may also hold a stage back by taking all the workers.
    const bool lacks_worker = ready_.time_passed_over(id, now) > kLongestBacklog && feeds_busy_stage(stage, progress_);
    each.watermark_age = now - stage.announced_at;
    each.is_waiting = stage.is_waiting();
    each.is_held_back =
        (is_throttled || lacks_worker || is_relieving(stage, progress_)) && !each.is_waiting && !stage.is_complete;
    each.holder = holder_of(stage, progress_);
    each.queued_rows = stage.queues.rows();
    each.state_bytes = stage.lanes.bytes() + stage.lanes.pinned_bytes();
  }
}

}  // namespace millrace::engine

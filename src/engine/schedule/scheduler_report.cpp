#include <algorithm>

#include "engine/schedule/scheduler.h"

namespace millrace::engine {

void Scheduler::report(runner::JobStatus& status) const {
  using JobPhase = runner::JobStatus::Phase;
  status.stages.resize(plan_.stages.size());
  const std::scoped_lock lock(idlers_->mutex);
  // Until then, a checkpoint is being loaded into the queues without the lock.
  if (!has_started_) return;
  status.phase = ending_ == Ending::kNone       ? JobPhase::kRunning
                 : ending_ == Ending::kStopping ? JobPhase::kStopping
                                                : JobPhase::kDraining;
  if (stages_.empty()) {
    if (incomplete_ == 0)
      std::ranges::fill(status.stages, runner::StageStatus{.watermark = kMaxTimestamp, .is_complete = true});
    return;
  }
  std::vector<Flow> flows;
  assess_flow(plan_, stages_, pressure(), flows);
  const SteadyTime now = std::chrono::steady_clock::now();
  for (std::size_t i = 0; i < plan_.order.size(); ++i) {
    const StageId id = plan_.order[i];
    const StageProgress& stage = stages_[id];
    runner::StageStatus& each = status.stages[i];
    each.watermark = stage.announced;
    each.watermark_age = now - stage.announced_at;
    each.is_complete = stage.complete;
    each.is_waiting = waits_for_others(stage.plan, stages_);
    each.is_held_back = (flows[id] != Flow::kFree || is_relieving(stage)) && !each.is_waiting && !stage.complete;
    each.holder = holder_of(stage, each.is_waiting);
    for (const StageProgress::LaneProgress& lane : stage.lanes) {
      each.queued_rows += lane.queue.rows();
      each.state_bytes += lane.status.bytes + lane.status.pinned_bytes;
    }
  }
}

/// Whether a worker has broken off its task here to drain a queue that the stage feeds.
bool Scheduler::is_relieving(const StageProgress& stage) const {
  for (std::size_t worker = 0; worker < stage.seats.size(); ++worker) {
    const auto has_task = [&](const PlannedStage::Port& target) {
      return stages_[target.stage].seats[worker].task_hold.has_value();
    };
    if (stage.seats[worker].task_hold && std::ranges::any_of(stage.plan.targets, has_task)) return true;
  }
  return false;
}

runner::StageStatus::Holder Scheduler::holder_of(const StageProgress& stage, bool is_waiting) const {
  using Holder = runner::StageStatus::Holder;
  const auto is_no_further = [&](StageId producer) { return stages_[producer].announced <= stage.announced; };
  const auto has_hold = [&](const StageProgress::LaneProgress& lane) {
    return lane.status.schedule.hold <= stage.announced;
  };
  const auto awaits_checkpoint = [](const StageProgress::LaneProgress& lane) { return lane.queue.awaits_checkpoint(); };
  if (std::ranges::any_of(stage.plan.producers, is_no_further)) return Holder::kUpstream;
  if (is_waiting) return Holder::kSideInput;
  if (stage.plan.root == Root::kSplittable || stage.plan.producers.empty()) return Holder::kSource;
  if (std::ranges::any_of(stage.lanes, has_hold))
    return stage.plan.root == Root::kAwaiting ? Holder::kSideInput : Holder::kState;
  return std::ranges::any_of(stage.lanes, awaits_checkpoint) ? Holder::kCheckpoint : Holder::kBacklog;
}

}  // namespace millrace::engine

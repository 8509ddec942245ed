#include "engine/schedule/progress_tracker.h"

#include <algorithm>
#include <utility>

namespace millrace::engine {

const StageInstance* StageProgress::instance_of(std::size_t worker) const {
  const auto found = std::ranges::find(instances, worker, &StageInstance::worker);
  return found == instances.end() ? nullptr : &*found;
}

ProgressTracker::ProgressTracker(const JobSpec& spec, JobQueues& queues)
    : upstream_first_(spec.plan().order), awaiting_(upstream_first_.size()), incomplete_(upstream_first_.size()) {
  for (StageId id = 0; id < upstream_first_.size(); ++id) {
    const PlannedStage& plan = spec.stage(id);
    // A script stands in for a producer.
    const std::size_t ports = spec.head_of(id).is<graph::TestStream>() ? 1 : plan.producers.size();
    stages_.push_back({.plan = plan,
                       .queues = queues[id],
                       .lanes = LaneTable(plan.has_state() ? queues[id].lane_count() : 0),
                       .ports = std::vector(ports, kMinTimestamp),
                       .received = ports == 0 ? kMaxTimestamp : kMinTimestamp,
                       .incomplete_awaited = plan.awaited.size()});
    for (const StageId awaited : plan.awaited) awaiting_[awaited].push_back(id);
  }
}

void ProgressTracker::mark_all() {
  for (StageId id = 0; id < stages_.size(); ++id) mark(id);
}

std::optional<StageId> ProgressTracker::update_next(SteadyTime now, bool is_draining) {
  const std::optional<StageId> id = marked_.first();
  if (!id) return std::nullopt;
  marked_.erase(*id);
  StageProgress& stage = stages_[*id];

  // What a lane emits when it fires is no earlier than the time that it was due, unless it has a hold that says so.
  const stage::Schedule& lanes = stage.lanes.earliest();
  stage.pending =
      std::min({stage.received, stage.queues.hold(), stage.parked.hold(is_draining), lanes.event_time, lanes.hold});
  stage.input = stage.pending;
  Timestamp bundles = kMaxTimestamp;
  for (const StageInstance& instance : stage.instances) {
    stage.input = std::min(stage.input, instance.task_hold);
    bundles = std::min(bundles, instance.bundle_hold);
  }
  stage.seen = std::max(stage.seen, stage.input);

  const Timestamp output = std::min(stage.input, bundles);
  if (output > stage.announced) {
    stage.announced_at = now;
    announce(*id, output);
  }
  if (output == kMaxTimestamp && stage.instances.empty() && !stage.is_complete) complete(*id);
  return id;
}

void ProgressTracker::announce(StageId id, Timestamp watermark) {
  stages_[id].announced = watermark;
  for (const PlannedStage::Port& target : stages_[id].plan.targets) raise_port(target.stage, target.index, watermark);
}

void ProgressTracker::raise_port(StageId id, std::size_t port, Timestamp watermark) {
  StageProgress& stage = stages_[id];
  if (watermark <= stage.ports[port]) return;
  const bool was_earliest = std::exchange(stage.ports[port], watermark) == stage.received;
  if (!was_earliest) return;
  stage.received = std::ranges::min(stage.ports);
  stage.queues.set_watermark(stage.received);
  mark(id);
}

void ProgressTracker::complete(StageId id) {
  stages_[id].is_complete = true;
  stages_[id].queues.set_complete();
  --incomplete_;
  for (const StageId other : awaiting_[id]) {
    if (--stages_[other].incomplete_awaited == 0) mark(other);
  }
}

void ProgressTracker::begin(std::size_t worker, const Task& task, SteadyTime now) {
  mark(task.stage);
  if (!task.takes_input()) return;
  StageProgress& stage = stages_[task.stage];
  auto instance = std::ranges::find(stage.instances, worker, &StageInstance::worker);
  if (instance == stage.instances.end()) instance = stage.instances.insert(instance, {.worker = worker});
  if (instance->bundle_hold == kNoTime) instance->bundle_start = now;
  instance->task_hold = task.hold;
  instance->bundle_hold = std::min({instance->bundle_hold, task.hold, stage.seen});
}

void ProgressTracker::finish(std::size_t worker, Outcome& outcome) {
  const Task& task = outcome.task;
  StageProgress& stage = stages_[task.stage];
  mark(task.stage);
  for (const auto& [lane, status] : outcome.statuses) record(task.stage, lane, status);
  // A spill may come in the middle of this worker's task on the same stage.
  if (!task.runs_steps()) return;

  // The task has told nobody of the small batches that it pushed.
  for (const PlannedStage::Port& target : stage.plan.targets) mark(target.stage);
  for (Residual& residual : outcome.residuals) {
    if (task.context.is_last_turn) {
      stage.parked.retire(std::move(residual.batch));
    } else {
      stage.parked.add(std::move(residual));
    }
  }
  const auto instance = std::ranges::find(stage.instances, worker, &StageInstance::worker);
  instance->task_hold = kNoTime;
  instance->has_executor = outcome.has_executor;
  if (!outcome.in_bundle) instance->bundle_hold = kNoTime;
  if (!outcome.has_executor) stage.instances.erase(instance);
}

void ProgressTracker::record(StageId id, std::size_t lane, const LaneStatus& status) {
  LaneTable& lanes = stages_[id].lanes;
  state_bytes_ -= lanes.bytes();
  pinned_bytes_ -= lanes.pinned_bytes();
  lanes.record(lane, status);
  state_bytes_ += lanes.bytes();
  pinned_bytes_ += lanes.pinned_bytes();
  snapshotting_.set(id, !lanes.snapshotting().empty());
}

}  // namespace millrace::engine

#include "engine/schedule/scheduler.h"

#include <algorithm>
#include <utility>

namespace millrace::engine {

Scheduler::Scheduler(const graph::Graph& graph, const Plan& plan, const Budget& budget)
    : graph_(graph),
      plan_(plan),
      budget_(budget),
      idlers_(std::make_shared<Idlers>(budget.workers)),
      incomplete_(plan.stages.size()) {
  for (StageId id = 0; id < plan.stages.size(); ++id) {
    const graph::Step& head = graph.steps[plan.stages[id].head];
    const bool is_script = head.is<graph::TestStream>();
    stages_.emplace_back(plan.stages[id], is_script ? 1 : plan.stages[id].producers.size(), budget, queued_);
    if (is_script) script_ = {head.as<graph::TestStream>().script.get(), id};
    if (is_source(id)) sources_.push_back(id);
    const auto& targets = plan.stages[id].targets;
    const auto reads = [&plan](const PlannedStage::Port& target) {
      return plan.stages[target.stage].root == Root::kSplittable;
    };
    if (!plan.streaming && !targets.empty() && std::ranges::all_of(targets, reads)) finders_.push_back(id);
  }
}

void Scheduler::set_status(StageId id, std::size_t lane, const LaneStatus& status) {
  const std::scoped_lock lock(idlers_->mutex);
  record_status(stages_[id].lanes[lane], status);
}

void Scheduler::record_status(StageProgress::LaneProgress& lane, const LaneStatus& status) {
  state_bytes_ = state_bytes_ - lane.status.bytes + status.bytes;
  pinned_bytes_ = pinned_bytes_ - lane.status.pinned_bytes + status.pinned_bytes;
  lane.status = status;
}

void Scheduler::restore_watermarks(StageId id, Timestamp seen, Timestamp announced) {
  const std::scoped_lock lock(idlers_->mutex);
  stages_[id].seen = seen;
  if (announced == kMinTimestamp) return;
  stages_[id].announced = announced;
  for (const PlannedStage::Port& target : plan_.stages[id].targets)
    stages_[target.stage].push_watermark(target.index, announced);
}

void Scheduler::start(std::uint64_t next_checkpoint) {
  const std::scoped_lock lock(idlers_->mutex);
  next_checkpoint_ = next_checkpoint;
  has_started_ = true;
  for (StageProgress& stage : stages_) stage.announced_at = std::chrono::steady_clock::now();
  for (const StageId id : plan_.order) advance(id);
}

std::optional<Task> Scheduler::next(std::size_t worker) {
  std::unique_lock lock(idlers_->mutex);
  while (!has_ended()) {
    if (std::optional<Task> task = pick(worker)) return task;
    if (idlers_->all_others_asleep()) {
      if (play_next_event()) continue;
      if (phase_ == Phase::kPausing) checkpointer_has_news_.notify_all();
    }
    idlers_->sleep(worker, lock, deadline_);
  }
  return std::nullopt;
}

void Scheduler::finish(std::size_t worker, const Task& task, const Outcome& outcome) {
  const std::scoped_lock lock(idlers_->mutex);
  StageProgress& stage = stages_[task.stage];
  // A spill may come in the middle of this worker's task on the same stage, and runs no step.
  if (task.kind != Task::Kind::kSpill) {
    StageProgress::Seat& seat = stage.seats[worker];
    if (!seat.bundle_hold) seat.bundle_start = std::chrono::steady_clock::now();
    const Timestamp hold = std::min(seat.bundle_hold.value_or(kMaxTimestamp), seat.task_hold.value_or(kMaxTimestamp));
    seat.has_executor = outcome.has_executor;
    seat.bundle_hold = outcome.in_bundle ? std::optional(hold) : std::nullopt;
    seat.task_hold.reset();
  }
  if (task.holds_lane()) {
    record_status(stage.lanes[task.lane], outcome.lane);
    stage.lanes[task.lane].busy = false;
    for (const StageId watcher : stage.plan.watchers) stages_[watcher].lanes.front().view_changed = true;
  }
  if (task.kind == Task::Kind::kProcess && stage.plan.keeps_order) stage.lanes[task.lane].busy = false;
  if (outcome.time_per_row) stage.time_per_row = outcome.time_per_row;
  advance(task.stage);
  ask_for_early_checkpoints();
  begin_stop_if_possible();
  idlers_->wake_all();
}

void Scheduler::advance(StageId id) {
  StageProgress& stage = stages_[id];
  stage.catch_up();
  if (const Timestamp watermark = stage.output_watermark(); watermark > stage.announced) {
    stage.announced = watermark;
    stage.announced_at = std::chrono::steady_clock::now();
    for (const PlannedStage::Port& target : stage.plan.targets) {
      stages_[target.stage].push_watermark(target.index, watermark);
      advance(target.stage);
    }
  }
  if (!stage.complete && stage.has_finished()) {
    stage.complete = true;
    if (--incomplete_ == 0) checkpointer_has_news_.notify_all();
  }
}

bool Scheduler::play_next_event() {
  if (!script_ || script_->played > script_->script->events.size()) return false;
  if (is_draining_) script_->played = script_->script->events.size();
  Queue& queue = stages_[script_->stage].lanes.front().queue;
  const stage::TestStreamScript::Event last{.watermark = kMaxTimestamp};
  const auto& events = script_->script->events;
  const auto& event = script_->played < events.size() ? events[script_->played] : last;
  ++script_->played;
  script_->now += event.clock_advance;
  if (event.watermark) queue.push(WatermarkMessage{0, std::min(*event.watermark, kMaxTimestamp)});
  if (event.elements) {
    if (stage::Batch batch = event.elements(); !batch.empty()) queue.push(QueuedBatch::of(std::move(batch)));
  }
  advance(script_->stage);
  idlers_->wake_all();
  return true;
}

bool Scheduler::should_store(StageId stage, std::size_t lane) const {
  const std::scoped_lock lock(idlers_->mutex);
  const StageProgress::LaneProgress& target = stages_[stage].lanes[lane];
  return queued_.bytes_in_memory > budget_.queue_memory_bytes && target.queue.bytes() > target.capacity_bytes;
}

bool Scheduler::push(StageId stage, std::size_t lane, QueuedBatch parcel) {
  const std::scoped_lock lock(idlers_->mutex);
  if (plan_.stages[stage].publishes) parcel.checkpoint = next_checkpoint_;
  stages_[stage].lanes[lane].queue.push(std::move(parcel));
  idlers_->wake_all();
  return stages_[stage].is_full(stages_[stage].lanes[lane]);
}

std::optional<Task> Scheduler::relief(std::size_t worker, StageId stage, std::size_t lane) {
  const std::scoped_lock lock(idlers_->mutex);
  if (stopped_) return std::nullopt;
  if (std::optional<Task> task = pick_spill()) return task;
  if (!stages_[stage].is_full(stages_[stage].lanes[lane])) return std::nullopt;
  assess();
  return pick_from_lane(worker, stage, lane, false);
}

bool Scheduler::is_held_back(StageId stage, Origin origin) {
  const std::scoped_lock lock(idlers_->mutex);
  assess();
  return flows_[stage] != Flow::kFree || has_full_lane_for(stage, origin);
}

/// Whether an unbounded source's restriction has filled its lane in a stage that keeps order.
bool Scheduler::has_full_lane_for(StageId producer, Origin origin) const {
  if (!is_source(producer) || pressure() == Pressure::kIgnored) return false;
  return std::ranges::any_of(plan_.stages[producer].targets, [&](const PlannedStage::Port& port) {
    const StageProgress& target = stages_[port.stage];
    return target.plan.keeps_order && flows_[port.stage] == Flow::kFree &&
           target.is_full(target.lanes[target.lane_of(origin)], pressure() == Pressure::kBySize);
  });
}

bool Scheduler::wants_shared_output(StageId id) const {
  // An unbounded source keeps its output on one thread, and so in order.
  if (budget_.workers == 1 || is_source(id)) return false;
  const std::scoped_lock lock(idlers_->mutex);
  const StageProgress& stage = stages_[id];
  const StageProgress::LaneProgress& shared = stage.lanes[kSharedOutputLane];
  return stage.lanes.front().queue.rows() < budget_.workers && shared.queue.length() < 2 * budget_.workers &&
         !stage.is_full(shared);
}

void Scheduler::share(std::size_t worker, StageId stage, QueuedBatch output) {
  const std::scoped_lock lock(idlers_->mutex);
  output.hold = stages_[stage].seats[worker].task_hold;
  stages_[stage].lanes[kSharedOutputLane].queue.push(std::move(output));
  idlers_->wake_all();
}

void Scheduler::defer(std::size_t worker, StageId id, bool was_last_turn, QueuedBatch residual,
                      const stage::Resumption& resumption, std::uint64_t since) {
  const std::scoped_lock lock(idlers_->mutex);
  StageProgress& stage = stages_[id];
  residual.hold = is_source(id) ? residual.batch->stamps.earliest_time() : stage.seats[worker].task_hold;
  if (is_source(id) && resumption.delay > Duration(0)) caught_up_at_ = std::chrono::steady_clock::now();
  if (was_last_turn) {
    stage.parked.retire(std::move(residual));
  } else if (is_source(id) || resumption.delay > Duration(0)) {
    stage.parked.add(std::move(residual), resumption, since, idlers_);
  } else {
    stage.lanes.front().queue.push_front(std::move(residual));
  }
  idlers_->wake_all();
}

Pressure Scheduler::pressure() const {
  if (!takes_new_input()) return Pressure::kIgnored;
  return queued_.bytes > budget_.throttle_bytes ? Pressure::kBySize : Pressure::kByTime;
}

void Scheduler::assess() {
  assess_flow(plan_, stages_, pressure(), flows_);
  picking_at_ = std::chrono::steady_clock::now();
}

}  // namespace millrace::engine

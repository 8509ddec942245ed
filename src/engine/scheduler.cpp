#include "engine/scheduler.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace millrace::engine {
namespace {

using Kind = Task::Kind;

constexpr std::size_t kAllRows = std::numeric_limits<std::size_t>::max();

/// Dividing a batch among workers does not pay below this.
constexpr std::chrono::microseconds kLeastTaskTime{500};

Parcel impulse() {
  stage::Batch batch(detail::element_type<Bytes>());
  batch.values.reserve(1);
  batch.values.emplace<Bytes>();
  batch.stamps.extend(1, {});
  Parcel parcel = Parcel::of(std::move(batch));
  parcel.hold = kMinTimestamp;
  return parcel;
}

}  // namespace

Scheduler::Scheduler(const graph::Graph& graph, const Plan& plan, const Budget& budget)
    : plan_(plan), budget_(budget), incomplete_(plan.stages.size()) {
  for (const PlannedStage& stage : plan.stages) {
    StageProgress& progress = stages_.emplace_back(stage, budget, queued_);
    if (graph.steps[stage.head].kind == graph::StepKind::kImpulse) progress.lanes.front().queue.push(impulse());
  }
  for (const StageId id : plan.order) advance(id);
}

std::optional<Task> Scheduler::next(std::size_t worker) {
  std::unique_lock lock(mutex_);
  while (!stopped_ && incomplete_ != 0) {
    if (std::optional<Task> task = pick(worker)) return task;
    ++sleepers_;
    work_appeared_.wait(lock);
  }
  return std::nullopt;
}

std::optional<Task> Scheduler::pick(std::size_t worker) {
  if (std::optional<Task> task = pick_spill()) return task;
  assess();
  for (auto id = plan_.order.rbegin(); id != plan_.order.rend(); ++id) {
    const StageProgress& stage = stages_[*id];
    if (stage.complete) continue;
    if (std::optional<Task> task = pick_bundle_end(worker, *id)) return task;
    // Workers start at different lanes, so that each tends to meet the state that is in its own cache.
    const std::size_t lanes = stage.lanes.size();
    const std::size_t first = stage.has_state ? worker * lanes / budget_.workers : 0;
    for (std::size_t i = 0; i < lanes; ++i) {
      if (std::optional<Task> task = pick_from_lane(worker, *id, (first + i) % lanes)) return task;
    }
  }
  return std::nullopt;
}

std::optional<Task> Scheduler::pick_spill() {
  // Views cannot spill. However large, they leave keyed state a share, without which it would spill row by row.
  const std::size_t allowed = budget_.state_bytes - std::min(view_bytes_, budget_.state_bytes * 3 / 4);
  if (keyed_bytes_ <= allowed) return std::nullopt;

  Task task{.kind = Kind::kSpill};
  std::size_t largest = 0;
  std::size_t holders = 0;
  for (StageId id = 0; id < stages_.size(); ++id) {
    if (plan_.stages[id].root != Root::kGrouping) continue;
    for (std::size_t index = 0; index < stages_[id].lanes.size(); ++index) {
      const StageProgress::Lane& lane = stages_[id].lanes[index];
      if (lane.state_bytes != 0) ++holders;
      if (lane.busy || lane.state_bytes <= largest) continue;
      largest = lane.state_bytes;
      task.stage = id;
      task.lane = index;
    }
  }
  // If only small lanes are idle, the excess is in a busy one, which will be spilled when it is free.
  if (largest * 4 * holders <= allowed) return std::nullopt;
  stages_[task.stage].lanes[task.lane].busy = true;
  return task;
}

std::optional<Task> Scheduler::pick_bundle_end(std::size_t worker, StageId id) {
  const StageProgress::Seat& seat = stages_[id].seats[worker];
  if (!seat.has_executor) return std::nullopt;
  const Timestamp watermark = stages_[id].input_watermark();
  if (watermark == kMaxTimestamp) return Task{.kind = Kind::kClose, .stage = id};
  if (seat.bundle_hold && *seat.bundle_hold < watermark) return Task{.kind = Kind::kFinishBundle, .stage = id};
  return std::nullopt;
}

std::optional<Task> Scheduler::pick_from_lane(std::size_t worker, StageId id, std::size_t lane_index) {
  StageProgress& stage = stages_[id];
  StageProgress::Lane& lane = stage.lanes[lane_index];
  const bool may_emit = flows_[id] == Flow::kFree;
  if (lane.busy) return std::nullopt;

  Task task{.stage = id, .lane = lane_index};
  if (!stage.has_state) {
    if (!may_emit || !lane.queue.has_data_at_head()) return std::nullopt;
    stage.seats[worker].task_hold = lane.queue.watermark();
    task.input.push_back(lane.queue.take(rows_for_one_task(id, lane_index)));
    lane.queue.apply_control_messages();
    return task;
  }

  task.watermark = lane.queue.watermark();
  if (may_emit && lane.fired < task.watermark) {
    task.kind = Kind::kFire;
    stage.seats[worker].task_hold = lane.fired;
  } else if (lane.queue.has_data_at_head()) {
    task.kind = Kind::kAbsorb;
    for (std::size_t bytes = 0; lane.queue.has_data_at_head() && bytes <= budget_.lane_queue_bytes;) {
      bytes += task.input.emplace_back(lane.queue.take(kAllRows)).bytes;
    }
  } else {
    return std::nullopt;
  }
  lane.busy = true;
  return task;
}

/// Tasks shrink as the queue does, so that even a few slow elements are spread over all workers.
std::size_t Scheduler::rows_for_one_task(StageId id, std::size_t lane) const {
  if (plan_.stages[id].root == Root::kSplittable && lane != kSharedOutputLane) return 1;
  if (budget_.workers == 1) return kAllRows;
  const StageProgress& stage = stages_[id];
  const std::size_t queued = stage.lanes[lane].queue.rows();
  const std::size_t share = std::max<std::size_t>(queued / (2 * budget_.workers), 1);
  if (!stage.time_per_row) return share;
  const double worthwhile =
      kLeastTaskTime / std::max<std::chrono::duration<double>>(*stage.time_per_row, std::chrono::nanoseconds(1));
  return std::max(share, static_cast<std::size_t>(worthwhile));
}

void Scheduler::finish(std::size_t worker, const Task& task, const Outcome& outcome) {
  const std::scoped_lock lock(mutex_);
  StageProgress& stage = stages_[task.stage];
  if (task.runs_steps()) {
    StageProgress::Seat& seat = stage.seats[worker];
    const Timestamp hold = std::min(seat.bundle_hold.value_or(kMaxTimestamp), seat.task_hold.value_or(kMaxTimestamp));
    seat = {.has_executor = outcome.has_executor,
            .bundle_hold = outcome.in_bundle ? std::optional(hold) : std::nullopt};
  }
  if (task.holds_lane()) {
    StageProgress::Lane& lane = stage.lanes[task.lane];
    std::size_t& total = plan_.stages[task.stage].root == Root::kView ? view_bytes_ : keyed_bytes_;
    total = total - lane.state_bytes + outcome.state_bytes;
    lane.state_bytes = outcome.state_bytes;
    lane.busy = false;
    if (outcome.fired_all) lane.fired = task.watermark;
  }
  if (outcome.time_per_row) stage.time_per_row = outcome.time_per_row;
  advance(task.stage);
  wake();
}

void Scheduler::advance(StageId id) {
  StageProgress& stage = stages_[id];
  for (StageProgress::Lane& lane : stage.lanes) {
    if (!lane.busy) lane.queue.apply_control_messages();
  }
  if (const Timestamp watermark = stage.output_watermark(); watermark > stage.announced) {
    stage.announced = watermark;
    for (const PlannedStage::Port& target : plan_.stages[id].targets) {
      for (StageProgress::Lane& lane : stages_[target.stage].lanes) {
        if (lane.queue.has_ports()) lane.queue.push(WatermarkMessage{target.index, watermark});
      }
      advance(target.stage);
    }
  }
  if (!stage.complete && stage.has_finished()) {
    stage.complete = true;
    --incomplete_;
  }
}

bool Scheduler::should_store(StageId stage, std::size_t lane) const {
  const std::scoped_lock lock(mutex_);
  return queued_.bytes_in_memory > budget_.queue_memory_bytes && stages_[stage].lanes[lane].is_full();
}

bool Scheduler::push(StageId stage, std::size_t lane, Parcel parcel) {
  const std::scoped_lock lock(mutex_);
  stages_[stage].lanes[lane].queue.push(std::move(parcel));
  wake();
  return stages_[stage].lanes[lane].is_full();
}

std::optional<Task> Scheduler::relief(std::size_t worker, StageId stage, std::size_t lane) {
  const std::scoped_lock lock(mutex_);
  if (stopped_) return std::nullopt;
  if (std::optional<Task> task = pick_spill()) return task;
  if (!stages_[stage].lanes[lane].is_full()) return std::nullopt;
  assess();
  return pick_from_lane(worker, stage, lane);
}

bool Scheduler::is_held_back(StageId stage) {
  const std::scoped_lock lock(mutex_);
  assess();
  return flows_[stage] != Flow::kFree;
}

void Scheduler::hand_back(std::size_t worker, StageId stage, std::size_t lane, Parcel parcel) {
  const std::scoped_lock lock(mutex_);
  parcel.hold = stages_[stage].seats[worker].task_hold;
  Queue& queue = stages_[stage].lanes[lane].queue;
  lane == kSharedOutputLane ? queue.push(std::move(parcel)) : queue.push_front(std::move(parcel));
  wake();
}

bool Scheduler::wants_shared_output(StageId stage) const {
  if (budget_.workers == 1) return false;
  const std::scoped_lock lock(mutex_);
  const StageProgress::Lane& shared = stages_[stage].lanes[kSharedOutputLane];
  return stages_[stage].lanes.front().queue.rows() < budget_.workers && shared.queue.length() < 2 * budget_.workers &&
         !shared.is_full();
}

bool Scheduler::stop() {
  const std::scoped_lock lock(mutex_);
  if (incomplete_ == 0 || stopped_.exchange(true)) return false;
  wake();
  return true;
}

void Scheduler::discard_queues() {
  std::deque<StageProgress> discarded;
  const std::scoped_lock lock(mutex_);
  discarded.swap(stages_);
}

void Scheduler::assess() { assess_flow(plan_, stages_, queued_.bytes > budget_.throttle_bytes, flows_); }

void Scheduler::wake() {
  if (std::exchange(sleepers_, 0) != 0) work_appeared_.notify_all();
}

}  // namespace millrace::engine

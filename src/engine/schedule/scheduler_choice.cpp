#include <algorithm>
#include <limits>
#include <utility>

#include "engine/schedule/scheduler.h"

namespace millrace::engine {
namespace {

constexpr std::size_t kAllRows = std::numeric_limits<std::size_t>::max();

/// Dividing a batch among workers does not pay below this.
constexpr std::chrono::microseconds kLeastTaskTime{500};

/// In a stream, what a busy worker's steps keep until the end of a bundle waits no longer than this.
constexpr std::chrono::milliseconds kLongestBundle{50};

/// In a stream, firing gives way to new elements for this long. A window's end can wake every key at once, and elements
/// would otherwise wait for all of that. With a backlog they wait anyway, and delay would only add to the state.
constexpr std::chrono::milliseconds kLongestFiringDelay{250};

}  // namespace

std::optional<Task> Scheduler::pick(std::size_t worker) {
  deadline_.reset();
  if (phase_ == Phase::kPaused) return std::nullopt;
  if (std::optional<Task> task = pick_spill()) return task;
  assess();
  // So that the whole of the work is known, and progress can be told, before any of it is done.
  for (const StageId id : finders_) {
    if (std::optional<Task> task = pick_from_stage(worker, id, false)) return task;
  }
  for (auto id = plan_.order.rbegin(); id != plan_.order.rend(); ++id) {
    if (std::optional<Task> task = pick_from_stage(worker, *id, false)) return task;
  }
  // Unbounded sources always have more, so they come last, and take turns.
  for (auto id = sources_.begin(); id != sources_.end(); ++id) {
    std::optional<Task> task = pick_restriction(worker, *id);
    if (!task) continue;
    std::rotate(id, id + 1, sources_.end());
    return task;
  }
  for (auto id = plan_.order.rbegin(); plan_.streaming && id != plan_.order.rend(); ++id) {
    if (std::optional<Task> task = pick_from_stage(worker, *id, true)) return task;
  }
  for (const StageId id : plan_.order) {
    if (std::optional<Task> task = pick_bundle_end(worker, id, true)) return task;
  }
  return std::nullopt;
}

std::optional<Task> Scheduler::pick_from_stage(std::size_t worker, StageId id, bool is_idle) {
  const StageProgress& stage = stages_[id];
  if (stage.complete) return std::nullopt;
  if (std::optional<Task> task = pick_bundle_end(worker, id, false)) return task;
  if (is_source(id)) return std::nullopt;
  // Workers start at different lanes, so that each tends to meet the state that is in its own cache.
  const std::size_t lanes = stage.lanes.size();
  const std::size_t first = stage.plan.is_keyed() || stage.plan.keeps_order ? worker * lanes / budget_.workers : 0;
  for (std::size_t i = 0; i < lanes; ++i) {
    if (std::optional<Task> task = pick_from_lane(worker, id, (first + i) % lanes, is_idle)) return task;
  }
  return std::nullopt;
}

std::optional<Task> Scheduler::pick_spill() {
  // However much cannot spill, it leaves the rest a share, without which that would spill row by row.
  const std::size_t allowed = budget_.state_bytes - std::min(pinned_bytes_, budget_.state_bytes * 3 / 4);
  if (state_bytes_ <= allowed) return std::nullopt;

  Task task{.kind = Task::Kind::kSpill};
  std::size_t largest = 0;
  std::size_t holders = 0;
  for (StageId id = 0; id < stages_.size(); ++id) {
    for (std::size_t index = 0; index < stages_[id].lanes.size(); ++index) {
      const StageProgress::LaneProgress& lane = stages_[id].lanes[index];
      if (lane.status.bytes != 0) ++holders;
      if (lane.busy || lane.status.bytes <= largest) continue;
      largest = lane.status.bytes;
      task.stage = id;
      task.lane = index;
    }
  }
  // If only small lanes are idle, the excess is in a busy one, which will be spilled when it is free.
  if (largest * 4 * holders <= allowed) return std::nullopt;
  stages_[task.stage].lanes[task.lane].busy = true;
  return task;
}

std::optional<Task> Scheduler::pick_bundle_end(std::size_t worker, StageId id, bool is_idle) {
  const StageProgress& stage = stages_[id];
  const StageProgress::Seat& seat = stage.seats[worker];
  if (!seat.has_executor) return std::nullopt;
  const Timestamp watermark = stage.input_watermark();
  if (watermark == kMaxTimestamp) return make_task(Task::Kind::kClose, id, 0);
  if (!seat.bundle_hold) return std::nullopt;
  const bool is_due = stage.plan.streaming ? is_idle || picking_at_ - seat.bundle_start > kLongestBundle
                                           : is_idle && phase_ == Phase::kPausing;
  if (is_due || *seat.bundle_hold < watermark) return make_task(Task::Kind::kFinishBundle, id, 0);
  return std::nullopt;
}

std::optional<Task> Scheduler::pick_from_lane(std::size_t worker, StageId id, std::size_t lane, bool is_idle) {
  StageProgress& stage = stages_[id];
  if (stage.plan.has_state()) return pick_from_lane_with_state(worker, id, lane, is_idle);
  if (stage.plan.root == Root::kSplittable && lane != kSharedOutputLane) return pick_restriction(worker, id);

  if (stage.plan.keeps_order) return pick_in_order(worker, id, lane);
  Queue& queue = stage.lanes[lane].queue;
  if (flows_[id] != Flow::kFree || !queue.has_data_at_head()) return std::nullopt;
  Task task = make_task(Task::Kind::kProcess, id, lane);
  stage.seats[worker].task_hold = queue.watermark();
  task.input.push_back(queue.take(rows_for_one_task(id, lane)));
  queue.apply_control_messages();
  return task;
}

std::optional<Task> Scheduler::pick_in_order(std::size_t worker, StageId id, std::size_t index) {
  StageProgress& stage = stages_[id];
  StageProgress::LaneProgress& lane = stage.lanes[index];
  if (flows_[id] != Flow::kFree || lane.busy || !lane.queue.has_data_at_head()) return std::nullopt;
  // Restored elements are older than all others, whatever restriction they came from.
  const StageProgress::LaneProgress& restored = stage.lanes[stage.lane_of(kRestoredOrigin)];
  if (&lane != &restored && (restored.busy || restored.queue.has_data_at_head())) return std::nullopt;

  Task task = make_task(Task::Kind::kProcess, id, index);
  stage.seats[worker].task_hold = lane.queue.watermark();
  task.input.push_back(lane.queue.take(rows_for_one_task(id, index)));
  lane.queue.apply_control_messages();
  lane.busy = true;
  return task;
}

std::optional<Task> Scheduler::pick_restriction(std::size_t worker, StageId id) {
  StageProgress& stage = stages_[id];
  // Before a job ends, each of a source's restrictions runs once more, to hand over what it has fetched.
  const bool is_last_turn = ending_ != Ending::kNone && is_source(id);
  if (flows_[id] != Flow::kFree || !(takes_new_input() || is_last_turn)) return std::nullopt;

  Queue& queue = stage.lanes.front().queue;
  std::optional<Timestamp> hold = queue.watermark();
  std::optional<QueuedBatch> parcel;
  if (queue.has_data_at_head()) {
    parcel = queue.take(1);
    parcel->origin = ++last_origin_;
    queue.apply_control_messages();
  } else {
    parcel = stage.parked.take(is_last_turn, picking_at_, deadline_,
                               [this, id](Origin origin) { return has_full_lane_for(id, origin); });
    if (!parcel) return std::nullopt;
    hold = parcel->hold;
  }
  Task task = make_task(Task::Kind::kProcess, id, 0);
  task.clocks.is_last_turn = is_last_turn;
  task.input.push_back(std::move(*parcel));
  stage.seats[worker].task_hold = hold;
  return task;
}

std::optional<Task> Scheduler::pick_from_lane_with_state(std::size_t worker, StageId id, std::size_t index,
                                                         bool is_idle) {
  StageProgress& stage = stages_[id];
  StageProgress::LaneProgress& lane = stage.lanes[index];
  const bool may_emit = flows_[id] == Flow::kFree;
  if (lane.busy || (!may_emit && stage.plan.emits_on_input())) return std::nullopt;

  const stage::Schedule& schedule = lane.status.schedule;
  const Timestamp time = schedule.processing_time == kNoTime ? kMinTimestamp : now();
  const bool may_fire = may_emit && does_what_is_due();
  const bool is_due =
      lane.view_changed || lane.status.has_ready_output || schedule.is_due(lane.queue.watermark(), time);
  const SteadyTime due_since = is_due ? lane.due_since.value_or(picking_at_) : picking_at_;
  lane.due_since = is_due ? std::optional(due_since) : std::nullopt;
  const bool is_live = script_ || (caught_up_at_ && picking_at_ - *caught_up_at_ < kLongestFiringDelay);
  const bool can_wait =
      is_live && stage.plan.is_keyed() && stage.plan.streaming && picking_at_ - due_since < kLongestFiringDelay;
  const bool fires = may_fire && is_due && (is_idle || !can_wait);
  if (!fires && !lane.queue.has_data_at_head()) {
    if (may_fire && schedule.processing_time != kNoTime && !script_) {
      const SteadyTime due = picking_at_ + std::min<Duration>(schedule.processing_time - time, std::chrono::minutes(1));
      deadline_ = std::min(deadline_.value_or(due), due);
    }
    return std::nullopt;
  }

  Task task = make_task(fires ? Task::Kind::kFire : Task::Kind::kAbsorb, id, index);
  task.clocks.lane_watermark = lane.queue.watermark();
  if (fires) lane.view_changed = false;
  // A slow keyed step takes one parcel at a time, so that a checkpoint need not wait for many.
  const std::size_t most_bytes =
      stage.plan.emits_on_input() && stage.is_full(lane, false) ? 0 : budget_.lane_queue_bytes;
  for (std::size_t bytes = 0; !fires && lane.queue.has_data_at_head() && bytes <= most_bytes;) {
    bytes += task.input.emplace_back(lane.queue.take(kAllRows)).bytes;
  }
  stage.seats[worker].task_hold = std::min(lane.fired, schedule.hold);
  lane.busy = true;
  return task;
}

Task Scheduler::make_task(Task::Kind kind, StageId id, std::size_t lane) const {
  Task::Clocks clocks{.stage_watermark = stages_[id].seen,
                      .readers_watermark = kMaxTimestamp,
                      .now = now(),
                      .next_checkpoint = next_checkpoint_,
                      .is_draining = is_draining_};
  for (const StageId reader : plan_.stages[id].readers) {
    clocks.readers_watermark = std::min(clocks.readers_watermark, stages_[reader].announced);
  }
  return {.kind = kind, .stage = id, .lane = lane, .clocks = clocks};
}

/// Tasks shrink as the queue does, so that even a few slow elements are spread over all workers.
std::size_t Scheduler::rows_for_one_task(StageId id, std::size_t lane) const {
  // A script's bundle stays whole, so that a test does not depend on the number of workers.
  if (budget_.workers == 1 || script_) return kAllRows;
  const StageProgress& stage = stages_[id];
  if (stage.plan.keeps_order) {
    // No other worker can help, so a batch is divided only to let a slow step's output go on in good time.
    if (!stage.time_per_row) return 1;
    const double rows =
        kLongestBundle / std::max<std::chrono::duration<double>>(*stage.time_per_row, std::chrono::nanoseconds(1));
    return std::max<std::size_t>(static_cast<std::size_t>(rows), 1);
  }
  const std::size_t share = std::max<std::size_t>(stage.lanes[lane].queue.rows() / (2 * budget_.workers), 1);
  if (!stage.time_per_row) return share;
  const double worthwhile =
      kLeastTaskTime / std::max<std::chrono::duration<double>>(*stage.time_per_row, std::chrono::nanoseconds(1));
  return std::max(share, static_cast<std::size_t>(worthwhile));
}

}  // namespace millrace::engine

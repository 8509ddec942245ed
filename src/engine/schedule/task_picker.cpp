#include "engine/schedule/task_picker.h"

#include <algorithm>
#include <utility>

#include "engine/schedule/policy.h"
#include "stage/pacing.h"

namespace millrace::engine {

TaskPicker::TaskPicker(const JobSpec& spec, JobClock& clock, ProgressTracker& progress, const BackPressure& pressure,
                       const JobControl& control, const ScriptPlayer& script)
    : spec_(spec),
      clock_(clock),
      progress_(progress),
      pressure_(pressure),
      control_(control),
      script_(script),
      stages_(progress.size()) {}

Offer TaskPicker::offer_of(StageId id, SteadyTime now) {
  const Work work = find_work(id, now);
  const bool has_firing = !work.due.empty();
  return {.has_foreground = work.has_restriction || !work.with_input.empty() || (has_firing && !work.can_firing_wait),
          .has_deferred = has_firing && work.can_firing_wait,
          .has_background = !background_lanes(id).empty(),
          .source_size = progress_[id].queues.source_size(),
          .deadline = work.deadline};
}

TaskPicker::Work TaskPicker::find_work(StageId id, SteadyTime now) {
  const StageProgress& stage = progress_[id];
  Work work;
  if (stage.is_complete || !control_.runs_steps()) return work;
  if (control_.phase() == Phase::kGathering && stages_[id].is_slow) return work;

  if (stage.plan.root == Root::kSplittable) find_restriction(id, now, work);
  if (!may_serve_queues(id, now)) return work;
  if (may_emit(id) || !stage.plan.emits_on_input()) work.with_input = lanes_with_input(id);
  if (stage.plan.has_state() && may_emit(id) && control_.does_what_is_due()) find_firing(id, now, work);
  return work;
}

bool TaskPicker::may_emit(StageId id) const {
  return !progress_[id].is_waiting() && (pressure_.flow(id) == Flow::kFree || !control_.takes_new_input());
}

/// A checkpoint saves a queue rather than wait long for it, unless it cannot or must not.
bool TaskPicker::may_serve_queues(StageId id, SteadyTime now) const {
  if (control_.phase() != Phase::kFlushing) return true;
  const StageQueues& queues = progress_[id].queues;
  if (queues.has_unsavable() || spec_.head_of(id).traits().completes_output) return true;
  constexpr RowCost::Seconds kLongestCounted = std::chrono::hours(24);
  const RowCost::Seconds backlog = queues.cost().time_for(queues.rows()).value_or(RowCost::Seconds::zero());
  const auto workers = static_cast<double>(spec_.budget().workers);
  return control_.has_time_for(std::chrono::duration_cast<SteadyDuration>(std::min(backlog / workers, kLongestCounted)),
                               now);
}

LaneMask TaskPicker::lanes_with_input(StageId id) const {
  const StageProgress& stage = progress_[id];
  const LaneMask& busy = stages_[id].busy;
  const LaneMask ready = stage.queues.ready();
  if (stage.plan.root == Root::kSplittable) return ready & LaneMask::of(kSharedOutputLane);
  // Restored elements are older than all others, whatever restriction they came from.
  const LaneMask restored = LaneMask::of(stage.queues.lane_of(kRestoredOrigin));
  if (stage.plan.keeps_order && !((stage.queues.occupied() | busy) & restored).empty())
    return (ready & restored).without(busy);
  return ready.without(busy | stage.lanes.full());
}

LaneMask TaskPicker::background_lanes(StageId id) const {
  const StageProgress& stage = progress_[id];
  if (control_.phase() == Phase::kPaused) return {};
  // A checkpoint waits for snapshots, so they come before any compaction.
  if (!stage.lanes.snapshotting().empty()) return stage.lanes.snapshotting().without(stages_[id].busy);
  const bool compacts = control_.takes_new_input() && stage.received < kMaxTimestamp && !progress_.is_snapshotting();
  return compacts ? stage.lanes.wanting_compaction().without(stages_[id].busy) : LaneMask();
}

/// Before a job ends, each of a source's restrictions runs once more, to hand over what it has fetched.
bool TaskPicker::has_last_turns(StageId id) const {
  return control_.ending() != Ending::kNone && spec_.stage(id).is_unbounded_source;
}

void TaskPicker::find_restriction(StageId id, SteadyTime now, Work& work) const {
  const StageProgress& stage = progress_[id];
  if (!may_emit(id) || !(control_.takes_new_input() || has_last_turns(id))) return;
  if (stage.queues.ready().contains(kRestrictionLane)) {
    work.has_restriction = true;
    return;
  }
  // A last turn does not wait for the restriction's delay.
  const SteadyTime by = has_last_turns(id) ? kNever - SteadyDuration(1) : now;
  const SteadyTime next =
      stage.parked.next_ready(by, [this, id](Origin origin) { return has_full_lane_for(id, origin); });
  work.has_restriction = next <= by;
  if (!work.has_restriction) work.deadline = next;
}

void TaskPicker::find_firing(StageId id, SteadyTime now, Work& work) {
  const StageProgress& stage = progress_[id];
  Stage& own = stages_[id];
  const Timestamp next_timer = stage.lanes.earliest().processing_time;
  Timestamp time = script_.time().value_or(kMinTimestamp);
  if (next_timer != kNoTime && !script_.time()) {
    time = clock_.processing_time();
    // The time of day may run a little fast or slow, so a long wait is made in parts. A timer that is overdue may be
    // in a busy lane and hide those of the others, which are then looked for again soon.
    const Duration wait =
        next_timer > time ? std::min<Duration>(next_timer - time, std::chrono::minutes(1)) : kTurnTime;
    work.deadline = now + wait;
  }

  LaneMask due = stage.lanes.due(stage.queues, stage.received, time);
  if (own.has_news) due.insert(0);
  own.due_since = due.empty() ? kNever : std::min(own.due_since, now);
  work.due = due.without(own.busy);
  if (due.empty()) return;

  const SteadyTime overdue_at = own.due_since + kLongestFiringDelay;
  work.can_firing_wait = is_live(now) && stage.plan.is_keyed() && stage.plan.streaming && now < overdue_at;
  if (work.can_firing_wait) work.deadline = std::min(work.deadline, overdue_at);
}

bool TaskPicker::is_live(SteadyTime now) const {
  return script_.time() || (caught_up_at_ && now - *caught_up_at_ < kLongestFiringDelay);
}

SteadyDuration TaskPicker::task_time(SteadyTime now) const { return is_live(now) ? kLiveTaskTime : kTaskTime; }

bool TaskPicker::has_full_lane_for(StageId source, Origin origin) const {
  if (!control_.takes_new_input()) return false;
  return std::ranges::any_of(spec_.stage(source).targets, [&](const PlannedStage::Port& port) {
    const StageQueues& queues = progress_[port.stage].queues;
    return pressure_.holds_back_by_origin(source, port.stage) && queues.is_full(queues.lane_of(origin));
  });
}

bool TaskPicker::is_held_back(StageId id, Origin origin) const {
  return !may_emit(id) || has_full_lane_for(id, origin);
}

std::optional<Task> TaskPicker::pick_foreground(std::size_t worker, StageId id, SteadyTime now) {
  const Work work = find_work(id, now);
  const LaneMask due = work.can_firing_wait ? LaneMask() : work.due;
  if (work.has_restriction) return take_restriction(id, now);
  std::optional<Task> task = take_input(id, work.with_input | due, due, home_lanes(worker, id));
  if (task) task->time_allowed = task_time(now);
  return task;
}

std::optional<Task> TaskPicker::pick_deferred(std::size_t worker, StageId id, SteadyTime now) {
  const Work work = find_work(id, now);
  std::optional<Task> task = take_input(id, work.due, work.due, home_lanes(worker, id));
  if (task) task->time_allowed = kLeastTaskTime;
  return task;
}

std::optional<Task> TaskPicker::pick_from_lane(StageId id, std::size_t lane, SteadyTime now) {
  const Work work = find_work(id, now);
  // In a stream a restriction hands its rest back after a turn, and the lane would get no shorter.
  if (spec_.stage(id).root == Root::kSplittable)
    return work.has_restriction && !spec_.plan().streaming ? take_restriction(id, now) : std::nullopt;
  // A lane that only ever took input from those who help it would fall ever further behind with its timers.
  const bool fires = spec_.stage(id).root == Root::kKeyed && !work.can_firing_wait;
  return take_input(id, work.with_input & LaneMask::of(lane), fires ? work.due : LaneMask(), {});
}

std::optional<Task> TaskPicker::pick_background(StageId id) {
  const LaneMask lanes = background_lanes(id);
  if (lanes.empty()) return std::nullopt;
  // It keeps to the first lane until that is done, so that few merges and snapshots are under way at once.
  const std::size_t lane = lanes.next_from(0);
  const bool is_snapshot = progress_[id].lanes.snapshotting().contains(lane);
  return make_task(is_snapshot ? Task::Kind::kSnapshot : Task::Kind::kCompact, id, LaneMask::of(lane));
}

/// The lanes that a worker takes before any others. It then tends to meet state that is in its own cache.
LaneMask TaskPicker::home_lanes(std::size_t worker, StageId id) const {
  const std::size_t lanes = progress_[id].queues.lane_count();
  const std::size_t workers = spec_.budget().workers;
  return LaneMask::range(worker * lanes / workers, (worker + 1) * lanes / workers);
}

std::optional<Task> TaskPicker::take_restriction(StageId id, SteadyTime now) {
  StageProgress& stage = progress_[id];
  std::optional<QueuedBatch> input = stage.queues.take(kRestrictionLane);
  if (input) {
    input->origin = ++last_origin_;
  } else {
    input =
        stage.parked.take(has_last_turns(id), now, [this, id](Origin origin) { return has_full_lane_for(id, origin); });
  }
  if (!input) return std::nullopt;
  Task task = make_task(Task::Kind::kRestriction, id);
  task.context.is_last_turn = has_last_turns(id);
  task.hold = input->watermark;
  task.input = std::move(input);
  return task;
}

std::optional<Task> TaskPicker::take_input(StageId id, const LaneMask& lanes, const LaneMask& due,
                                           const LaneMask& preferred) {
  if (lanes.empty()) return std::nullopt;
  StageProgress& stage = progress_[id];
  Stage& own = stages_[id];
  const auto next_of = [&](const LaneMask& left) {
    return ((left & preferred).empty() ? left : left & preferred).next_from(own.next_lane);
  };
  const std::size_t first = next_of(lanes);
  if (stage.plan.has_shared_queue()) {
    // The first batch is taken now, so that no second worker is woken for it.
    std::optional<QueuedBatch> input = stage.queues.take(first);
    if (!input) return std::nullopt;
    Task task = make_task(Task::Kind::kSharedQueue, id);
    task.first_lane = first;
    task.hold = input->watermark;
    task.input = std::move(input);
    return task;
  }

  const std::size_t most = due.empty() ? own.lanes_to_absorb : own.lanes_to_fire;
  LaneMask taken;
  LaneMask left = lanes;
  for (std::size_t count = 0; count < most && !left.empty(); ++count) {
    const std::size_t lane = next_of(left);
    taken.insert(lane);
    left.erase(lane);
    own.next_lane = lane + 1;
  }
  Task task = make_task(Task::Kind::kLanes, id, taken);
  task.first_lane = first;
  task.due = due & taken;
  task.has_news = !task.due.empty() && std::exchange(own.has_news, false);
  task.hold = stage.pending;
  return task;
}

Task TaskPicker::make_task(Task::Kind kind, StageId id, const LaneMask& lanes) {
  stages_[id].busy = stages_[id].busy | lanes;
  TaskContext context{.stage_watermark = progress_[id].seen,
                      .readers_watermark = kMaxTimestamp,
                      .script_time = script_.time(),
                      .epoch = control_.epoch(),
                      .is_draining = control_.is_draining()};
  for (const StageId reader : spec_.stage(id).readers)
    context.readers_watermark = std::min(context.readers_watermark, progress_[reader].announced);
  const std::size_t first = lanes.empty() ? 0 : lanes.next_from(0);
  return {.kind = kind, .stage = id, .lanes = lanes, .first_lane = first, .context = context};
}

void TaskPicker::note_news(StageId id) {
  stages_[id].has_news = true;
  progress_.mark(id);
}

void TaskPicker::finish(const Outcome& outcome, SteadyTime now) {
  const Task& task = outcome.task;
  Stage& own = stages_[task.stage];
  own.busy = own.busy.without(task.lanes);
  if (outcome.has_caught_up) caught_up_at_ = now;
  if (task.takes_input()) own.is_slow = outcome.time > kSlowTaskTime;
  if (task.kind != Task::Kind::kLanes) return;

  std::size_t& lanes = task.due.empty() ? own.lanes_to_absorb : own.lanes_to_fire;
  lanes = stage::paced_rows(lanes, outcome.lanes_visited, outcome.time, task_time(now) / 2);
  const PlannedStage& plan = spec_.stage(task.stage);
  for (const StageId watcher : plan.watchers) note_news(watcher);
  // A source's restriction may have been held back by one of these lanes alone.
  if (!plan.keeps_order) return;
  for (const StageId producer : plan.producers) progress_.mark(producer);
}

}  // namespace millrace::engine

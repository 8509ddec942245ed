#include "engine/schedule/scheduler.h"

#include <algorithm>
#include <utility>

#include "engine/schedule/policy.h"

namespace millrace::engine {

/// A way to the scheduler for a source's signal or a call's answer, which may outlive the job.
class Scheduler::Handle {
 public:
  explicit Handle(Scheduler& scheduler) : scheduler_(&scheduler) {}

  void call(void (Scheduler::*method)(StageId), StageId stage) {
    const detail::Lock lock(mutex_);
    if (scheduler_ != nullptr) (scheduler_->*method)(stage);
  }

  void detach() {
    const detail::Lock lock(mutex_);
    scheduler_ = nullptr;
  }

 private:
  detail::Mutex mutex_;
  Scheduler* scheduler_ MILLRACE_GUARDED_BY(mutex_);
};

Scheduler::Scheduler(const JobSpec& spec, JobQueues& queues, JobClock& clock, TaskChooser* chooser)
    : workers_(spec.budget().workers),
      spec_(spec),
      queues_(queues),
      clock_(clock),
      signals_(spec.budget().workers),
      handle_(std::make_shared<Handle>(*this)),
      control_(spec),
      progress_(spec, queues),
      pressure_(spec.plan()),
      script_(spec),
      picker_(spec, clock, progress_, pressure_, control_, script_),
      ready_(spec.plan(), chooser),
      memory_(spec),
      bundles_(spec.plan(), spec.budget().workers),
      parking_(signals_),
      activities_(spec.budget().workers) {}

Scheduler::~Scheduler() { handle_->detach(); }

Assignment Scheduler::next(std::size_t worker, Outcome* outcome) {
  const SteadyTime now = clock_.now();
  Wakeups wakeups;
  const detail::Lock lock(mutex_);
  parking_.arrive(worker);
  activities_[worker] = Activity::kNone;
  if (outcome != nullptr) finish(worker, *outcome, now);

  Assignment assignment{.task = pick(worker, now, wakeups), .has_job_ended = is_over()};
  if (assignment.task) {
    progress_.begin(worker, *assignment.task, now);
    activities_[worker] = Activity::kInTask;
    // It is stored only if it changes, since the worker reads it for each element.
    const bool must_yield = !control_.takes_new_input();
    if (workers_[worker].is_interrupted != must_yield) workers_[worker].is_interrupted = must_yield;
  } else if (!assignment.has_job_ended) {
    assignment.sleep_until = parking_.park(worker, ready_.next_deadline());
  }
  publish(now, wakeups);
  return assignment;
}

void Scheduler::finish(std::size_t worker, Outcome& outcome, SteadyTime now) {
  picker_.finish(outcome, now);
  progress_.finish(worker, outcome);
  bundles_.finish(worker, outcome);
  // A live stream has idle moments for its background work, and gives up little more.
  const SteadyDuration earned = outcome.time / (picker_.is_live(now) ? 16 : 2);
  background_credit_ += outcome.task.is_background() ? -outcome.time : earned;
  background_credit_ = std::clamp<SteadyDuration>(background_credit_, -kLongestBackgroundTurn, kLongestBackgroundTurn);
}

std::optional<Task> Scheduler::pick(std::size_t worker, SteadyTime now, Wakeups& wakeups) {
  for (;;) {
    while (const std::optional<StageId> id = ready_.take_expired(now)) progress_.mark(*id);
    advance_phase(now, wakeups);
    update(now, wakeups);
    if (!has_started_ || is_over() || control_.phase() == Phase::kPaused) return std::nullopt;

    if (std::optional<Task> task = memory_.pick_spill(progress_, picker_)) return task;
    if (control_.runs_steps()) {
      if (const auto id = bundles_.stage_to_close(worker)) return picker_.make_task(Task::Kind::kClose, *id);
    }
    if (!ready_.empty()) {
      if (std::optional<Task> task = pick_ready(worker, now)) return task;
      continue;
    }
    const bool ends_bundles = spec_.plan().streaming || control_.phase() == Phase::kFlushing;
    if (const auto id = bundles_.any_open_bundle(worker); id && ends_bundles)
      return picker_.make_task(Task::Kind::kFinishBundle, *id);
    if (parking_.awake() > 1 || !script_.play_next(progress_, control_.is_draining())) return std::nullopt;
  }
}

/// If the best offer has gone stale, it marks that stage and returns nothing.
std::optional<Task> Scheduler::pick_ready(std::size_t worker, SteadyTime now) {
  const std::optional<StageId> foreground = ready_.foreground(now);
  const std::optional<StageId> deferred = ready_.deferred();
  const std::optional<StageId> background = ready_.background();
  // A batch job's tasks may be long, and nothing in it is urgent, so its background work never waits.
  const bool is_background_first = !spec_.plan().streaming || background_credit_ > SteadyDuration::zero();
  const bool takes_background = background && (is_background_first || (!foreground && !deferred));
  const StageId id = takes_background ? *background : foreground.value_or(deferred.value_or(0));

  if (spec_.plan().streaming) {
    std::optional<StageId> open;
    if (!foreground && !deferred) open = bundles_.any_open_bundle(worker);
    if (!takes_background) open = bundles_.bundle_to_end(worker, id, progress_, now);
    if (open) return picker_.make_task(Task::Kind::kFinishBundle, *open);
  }
  progress_.mark(id);
  if (takes_background) return picker_.pick_background(id);
  if (!foreground) return picker_.pick_deferred(worker, id, now);
  ready_.note_served(id, now);
  return picker_.pick_foreground(worker, id, now);
}

void Scheduler::update(SteadyTime now, Wakeups& wakeups) {
  if (!has_started_ || has_been_discarded_) return;
  while (const std::optional<StageId> id = progress_.update_next(now, control_.is_draining())) {
    const StageProgress& stage = progress_[*id];
    pressure_.update(*id, stage.queues.is_full(), stage.is_waiting(), progress_.marked());
    bundles_.close_if_done(*id, stage, parking_, wakeups);
    if (stage.plan.publishes) request_early_checkpoint(*id, wakeups);
    if (is_stop_waiting_) begin_stop_if_possible(wakeups);
    ready_.update(*id, picker_.offer_of(*id, now), now);
    if (was_snapshotting_ && !progress_.is_snapshotting()) {
      was_snapshotting_ = false;
      wakeups.add(commit_signal_);
      // Compaction has been waiting for this.
      progress_.mark_all();
    }
  }
}

void Scheduler::publish(SteadyTime now, Wakeups& wakeups) {
  update(now, wakeups);
  if (is_over()) {
    parking_.wake_all(wakeups);
    wakeups.add(commit_signal_);
    return;
  }
  if (!ready_.empty() || !parking_.covers(ready_.next_deadline())) parking_.wake_one(wakeups);
  if (control_.phase() == Phase::kFlushing && parking_.awake() == 0) {
    control_.pause();
    progress_.mark_all();
    update(now, wakeups);
    wakeups.add(commit_signal_);
  }
}

bool Scheduler::is_over() const { return stopped_ || (progress_.is_job_complete() && !progress_.is_snapshotting()); }

void Scheduler::notify(StageId stage) {
  const SteadyTime now = clock_.now();
  Wakeups wakeups;
  const detail::Lock lock(mutex_);
  progress_.mark(stage);
  publish(now, wakeups);
}

std::function<void()> Scheduler::notifier(StageId stage) const {
  return [handle = handle_, stage] { handle->call(&Scheduler::notify, stage); };
}

void Scheduler::wake(StageId stage) {
  const SteadyTime now = clock_.now();
  Wakeups wakeups;
  const detail::Lock lock(mutex_);
  picker_.note_news(stage);
  publish(now, wakeups);
}

std::function<void()> Scheduler::waker(StageId stage) const {
  return [handle = handle_, stage] { handle->call(&Scheduler::wake, stage); };
}

/// Helping lengthens the producer's own task. A checkpoint may be waiting for that, and so may a stream's watermark.
/// What the producer emits is then better left in the queue, if it can be saved from there.
bool Scheduler::should_help(std::size_t worker, StageId stage, std::size_t lane) const {
  const StageQueues& queues = progress_[stage].queues;
  if (!queues.is_oversized(lane)) return false;
  if (queues.has_unsavable() || spec_.stage(stage).queued_type->coder == nullptr) return true;
  if (activities_[worker] == Activity::kInEarlierTask || !control_.takes_new_input()) return false;
  return !spec_.plan().streaming || queues.cost().time_for(spec_.budget().stage.batch_rows) < kTurnTime;
}

Scheduler::Relief Scheduler::relieve(std::size_t worker, StageId producer, Origin origin, StageId stage,
                                     std::size_t lane, Outcome* outcome) {
  const SteadyTime now = clock_.now();
  Wakeups wakeups;
  const detail::Lock lock(mutex_);
  if (outcome != nullptr) finish(worker, *outcome, now);
  progress_.mark(stage);
  update(now, wakeups);

  Relief relief;
  if (!stopped_) relief.task = memory_.pick_spill(progress_, picker_);
  if (!stopped_ && !relief.task && should_help(worker, stage, lane))
    relief.task = picker_.pick_from_lane(stage, lane, now);
  if (relief.task) progress_.begin(worker, *relief.task, now);
  relief.is_held_back = picker_.is_held_back(producer, origin);
  publish(now, wakeups);
  return relief;
}

}  // namespace millrace::engine

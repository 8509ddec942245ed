#include <algorithm>
#include <utility>

#include "engine/schedule/scheduler.h"

namespace millrace::engine {

void Scheduler::start(std::uint64_t next_checkpoint, std::vector<RestoredStage> restored, const LaneStatuses& lanes) {
  const SteadyTime now = clock_.now();
  Wakeups wakeups;
  const detail::Lock lock(mutex_);
  queues_.totals().next_checkpoint = next_checkpoint;
  control_.start(std::max<Epoch>(next_checkpoint, 1));
  record(lanes);
  for (StageId id = 0; id < restored.size(); ++id) {
    StageProgress& stage = progress_[id];
    for (std::size_t port = 0; port < stage.ports.size(); ++port) progress_.raise_port(id, port, restored[id].received);
    stage.seen = restored[id].seen;
    progress_.announce(id, restored[id].announced);
    for (QueuedBatch& batch : restored[id].retired) stage.parked.retire(std::move(batch));
  }
  for (StageId id = 0; id < progress_.size(); ++id) {
    progress_[id].announced_at = now;
    // A stage that waits must be known to, before any of those that feed it is offered.
    pressure_.update(id, false, progress_[id].is_waiting(), progress_.marked());
  }
  has_started_ = true;
  progress_.mark_all();
  publish(now, wakeups);
}

void Scheduler::record(const LaneStatuses& lanes) {
  for (StageId id = 0; id < lanes.size(); ++id) {
    for (std::size_t lane = 0; lane < lanes[id].size(); ++lane) progress_.record(id, lane, lanes[id][lane]);
  }
}

bool Scheduler::has_ended() const {
  const detail::Lock lock(mutex_);
  return is_over();
}

void Scheduler::request_checkpoint() {
  Wakeups wakeups;
  const detail::Lock lock(mutex_);
  if (!std::exchange(is_checkpoint_requested_, true)) wakeups.add(commit_signal_);
}

bool Scheduler::take_checkpoint_request() {
  const detail::Lock lock(mutex_);
  return std::exchange(is_checkpoint_requested_, false);
}

/// Stable input need not wait out the interval if it is urgent, or complete, or so much that it holds the job back.
void Scheduler::request_early_checkpoint(StageId id, Wakeups& wakeups) {
  const StageProgress& stage = progress_[id];
  if (is_checkpoint_requested_ || stage.is_waiting() || !stage.queues.has_input_for_next_checkpoint()) return;
  const bool is_urgent = spec_.head_of(id).options().stable_input == CheckpointWhen::kAtOnce;
  const bool holds_job_back = stage.queues.ready().empty() && stage.queues.is_full();
  is_checkpoint_requested_ = is_urgent || stage.received == kMaxTimestamp || holds_job_back;
  if (is_checkpoint_requested_) wakeups.add(commit_signal_);
}

void Scheduler::interrupt_workers() {
  for (WorkerFlags& worker : workers_) worker.is_interrupted = true;
}

void Scheduler::begin_pause(std::optional<SteadyDuration> flush_time) {
  const SteadyTime now = clock_.now();
  Wakeups wakeups;
  const detail::Lock lock(mutex_);
  control_.begin_gathering(flush_time);
  std::ranges::replace(activities_, Activity::kInTask, Activity::kInEarlierTask);
  interrupt_workers();
  progress_.mark_all();
  advance_phase(now, wakeups);
  publish(now, wakeups);
}

void Scheduler::advance_phase(SteadyTime now, Wakeups& wakeups) {
  if (control_.phase() != Phase::kGathering || std::ranges::count(activities_, Activity::kInEarlierTask) != 0) return;
  control_.begin_flushing(now);
  interrupt_workers();
  progress_.mark_all();
  for (std::size_t worker = 0; worker < workers_.size(); ++worker) {
    if (bundles_.any_open_bundle(worker)) parking_.wake(worker, wakeups);
  }
}

std::optional<PausedJob> Scheduler::paused() const {
  const detail::Lock lock(mutex_);
  if (stopped_ || (control_.phase() != Phase::kPaused && !is_over())) return std::nullopt;
  PausedJob paused{.epoch = control_.epoch(), .is_draining = control_.is_draining()};
  paused.stages.reserve(progress_.size());
  for (StageId id = 0; id < progress_.size(); ++id) {
    const StageProgress& stage = progress_[id];
    paused.stages.push_back({stage.received, stage.announced, stage.is_waiting(), stage.is_complete});
  }
  return paused;
}

void Scheduler::store_parked(StageId stage, SpillWriter& file, std::vector<Extent>& into) {
  const detail::Lock lock(mutex_);
  progress_[stage].parked.store_all(file, into);
}

void Scheduler::resume(const LaneStatuses& lanes, bool is_last_checkpoint) {
  const SteadyTime now = clock_.now();
  Wakeups wakeups;
  const detail::Lock lock(mutex_);
  control_.resume(is_last_checkpoint);
  if (spec_.takes_checkpoints()) queues_.totals().next_checkpoint = control_.epoch();
  is_checkpoint_requested_ = false;
  record(lanes);
  was_snapshotting_ = progress_.is_snapshotting();
  progress_.mark_all();
  // A script has no offer to make, and needs a worker to find that its next event is due.
  if (script_.time()) parking_.wake_one(wakeups);
  publish(now, wakeups);
}

bool Scheduler::is_snapshotting() const {
  const detail::Lock lock(mutex_);
  return progress_.is_snapshotting();
}

void Scheduler::note_durable(std::uint64_t checkpoint) {
  const SteadyTime now = clock_.now();
  Wakeups wakeups;
  const detail::Lock lock(mutex_);
  queues_.totals().durable_checkpoint = checkpoint;
  for (StageId id = 0; id < progress_.size(); ++id) {
    if (!spec_.stage(id).publishes) continue;
    queues_[id].release_stable_input();
    progress_.mark(id);
  }
  publish(now, wakeups);
}

bool Scheduler::finish_rather_than_stop() {
  const SteadyTime now = clock_.now();
  Wakeups wakeups;
  const detail::Lock lock(mutex_);
  if (!spec_.graph().has_volatile_source || control_.is_draining()) return false;
  for (StageId id = 0; id < progress_.size(); ++id) {
    if (spec_.stage(id).is_unbounded_source && !progress_[id].is_complete) return false;
  }
  control_.withdraw_stop();
  progress_.mark_all();
  publish(now, wakeups);
  return true;
}

void Scheduler::request(Ending ending) {
  const SteadyTime now = clock_.now();
  Wakeups wakeups;
  const detail::Lock lock(mutex_);
  if (is_over() || control_.ending() == Ending::kStopping || is_stop_waiting_) return;
  if (ending == Ending::kDraining) {
    control_.begin_drain();
    progress_.mark_all();
  } else {
    is_stop_waiting_ = true;
    begin_stop_if_possible(wakeups);
  }
  publish(now, wakeups);
}

void Scheduler::resume_drain() {
  const detail::Lock lock(mutex_);
  control_.begin_drain();
}

/// A source whose input cannot be sent again must have its last turn, which it cannot while its stage awaits a side
/// input. Until then the job runs on.
void Scheduler::begin_stop_if_possible(Wakeups& wakeups) {
  for (StageId id = 0; id < progress_.size(); ++id) {
    const bool is_volatile = spec_.stage(id).is_unbounded_source && spec_.head_of(id).traits().shares_memory;
    if (is_volatile && progress_[id].is_waiting()) return;
  }
  is_stop_waiting_ = false;
  control_.begin_stop();
  interrupt_workers();
  progress_.mark_all();
  wakeups.add(commit_signal_);
}

bool Scheduler::is_draining() const {
  const detail::Lock lock(mutex_);
  return control_.is_draining();
}

Ending Scheduler::ending() const {
  const detail::Lock lock(mutex_);
  return control_.ending();
}

bool Scheduler::stop() {
  const SteadyTime now = clock_.now();
  Wakeups wakeups;
  const detail::Lock lock(mutex_);
  if (is_over()) return false;
  stopped_ = true;
  publish(now, wakeups);
  return true;
}

void Scheduler::discard_parked() {
  // They are destroyed after the lock is released, since they hold users' objects.
  std::vector<ParkedRestrictions> discarded(spec_.plan().stages.size());
  const detail::Lock lock(mutex_);
  // With its restrictions gone, a stage would look complete.
  has_been_discarded_ = true;
  for (StageId id = 0; id < progress_.size(); ++id) std::swap(discarded[id], progress_[id].parked);
}

}  // namespace millrace::engine

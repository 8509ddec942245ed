#include <algorithm>

#include "engine/schedule/scheduler.h"

namespace millrace::engine {

bool Scheduler::await_checkpoint(SteadyTime due) {
  std::unique_lock lock(idlers_->mutex);
  checkpointer_has_news_.wait_until(
      lock, due, [this] { return has_ended() || checkpoint_is_wanted_ || ending_ == Ending::kStopping; });
  checkpoint_is_wanted_ = false;
  return !has_ended();
}

bool Scheduler::pause() {
  std::unique_lock lock(idlers_->mutex);
  phase_ = Phase::kPausing;
  barrier_waits_ = true;
  idlers_->wake_all();
  checkpointer_has_news_.wait(lock, [this] { return has_ended() || idlers_->all_asleep(); });
  phase_ = Phase::kPaused;
  return !has_ended();
}

void Scheduler::resume() {
  const std::scoped_lock lock(idlers_->mutex);
  phase_ = Phase::kRunning;
  barrier_waits_ = ending_ == Ending::kStopping;
  if (next_checkpoint_ != 0) ++next_checkpoint_;
  checkpoint_is_wanted_ = false;
  idlers_->wake_all();
}

bool Scheduler::finish_rather_than_stop() {
  const std::scoped_lock lock(idlers_->mutex);
  const auto is_complete = [this](StageId id) { return stages_[id].complete; };
  if (!graph_.has_volatile_source || is_draining_ || !std::ranges::all_of(sources_, is_complete)) return false;
  ending_ = Ending::kNone;
  barrier_waits_ = false;
  idlers_->wake_all();
  return true;
}

void Scheduler::note_durable(std::uint64_t checkpoint) {
  const std::scoped_lock lock(idlers_->mutex);
  queued_.durable_checkpoint = checkpoint;
  idlers_->wake_all();
}

void Scheduler::want_checkpoint() {
  const std::scoped_lock lock(idlers_->mutex);
  checkpoint_is_wanted_ = true;
  checkpointer_has_news_.notify_all();
}

/// Stable input that is urgent or complete need not wait out the interval.
void Scheduler::ask_for_early_checkpoints() {
  if (next_checkpoint_ == 0 || checkpoint_is_wanted_) return;
  const auto has_ended_output = [this](StageId id) { return stages_[id].announced == kMaxTimestamp; };
  const auto waits = [this](const StageProgress::LaneProgress& lane) {
    return lane.queue.has_parcel_for(next_checkpoint_);
  };
  checkpoint_is_wanted_ = std::ranges::any_of(stages_, [&](const StageProgress& stage) {
    if (!stage.plan.publishes || std::ranges::none_of(stage.lanes, waits)) return false;
    return (graph_.steps[stage.plan.head].options().stable_input == CheckpointWhen::kAtOnce ||
            std::ranges::all_of(stage.plan.producers, has_ended_output)) &&
           !waits_for_others(stage.plan, stages_);
  });
  if (checkpoint_is_wanted_) checkpointer_has_news_.notify_all();
}

void Scheduler::request(Ending ending) {
  const std::scoped_lock lock(idlers_->mutex);
  if (has_ended() || ending_ == Ending::kStopping || stop_is_waiting_) return;
  if (ending == Ending::kDraining) return begin_drain();
  stop_is_waiting_ = true;
  begin_stop_if_possible();
}

void Scheduler::resume_drain() {
  const std::scoped_lock lock(idlers_->mutex);
  begin_drain();
}

void Scheduler::begin_drain() {
  is_draining_ = true;
  if (ending_ == Ending::kNone) ending_ = Ending::kDraining;
  for (StageProgress& stage : stages_) stage.draining = true;
  idlers_->wake_all();
}

/// A source whose input cannot be sent again must have its last turn, which it cannot while its stage awaits a side
/// input. Until then the job runs on.
void Scheduler::begin_stop_if_possible() {
  const auto holds_unread_input = [this](StageId id) {
    return graph_.steps[plan_.stages[id].head].traits().shares_memory && waits_for_others(plan_.stages[id], stages_);
  };
  if (!stop_is_waiting_ || std::ranges::any_of(sources_, holds_unread_input)) return;
  stop_is_waiting_ = false;
  ending_ = Ending::kStopping;
  barrier_waits_ = true;
  checkpointer_has_news_.notify_all();
  idlers_->wake_all();
}

/// In a drain everything is due, so a stop leaves that to the next run, if there is one that can resume.
bool Scheduler::does_what_is_due() const {
  if (ending_ != Ending::kStopping) return takes_new_input();
  return graph_.stops_in_order && !(is_draining_ && next_checkpoint_ != 0);
}

bool Scheduler::is_draining() const {
  const std::scoped_lock lock(idlers_->mutex);
  return is_draining_;
}

Scheduler::Ending Scheduler::ending() const {
  const std::scoped_lock lock(idlers_->mutex);
  return ending_;
}

bool Scheduler::stop() {
  const std::scoped_lock lock(idlers_->mutex);
  if (has_ended()) return false;
  stopped_ = true;
  checkpointer_has_news_.notify_all();
  idlers_->wake_all();
  return true;
}

void Scheduler::discard_queues() {
  std::deque<StageProgress> discarded;
  const std::scoped_lock lock(idlers_->mutex);
  discarded.swap(stages_);
}

}  // namespace millrace::engine

#include "engine/schedule/job_control.h"

namespace millrace::engine {

void JobControl::begin_gathering(std::optional<SteadyDuration> flush_time) {
  phase_ = Phase::kGathering;
  flush_time_ = flush_time;
}

void JobControl::begin_flushing(SteadyTime now) {
  phase_ = Phase::kFlushing;
  flush_until_ = flush_time_ ? now + *flush_time_ : kNever;
}

void JobControl::resume(bool is_last_checkpoint) {
  phase_ = is_last_checkpoint ? Phase::kSavingLast : Phase::kRunning;
  ++epoch_;
}

void JobControl::begin_drain() {
  is_draining_ = true;
  if (ending_ == Ending::kNone) ending_ = Ending::kDraining;
}

bool JobControl::takes_new_input() const {
  return (phase_ == Phase::kRunning || phase_ == Phase::kGathering) && ending_ != Ending::kStopping;
}

bool JobControl::does_what_is_due() const {
  if (ending_ != Ending::kStopping) return takes_new_input();
  // In a drain everything is due, so a stop leaves that to the next run, if there is one that can resume.
  return spec_.graph().stops_in_order && !(is_draining_ && spec_.takes_checkpoints());
}

bool JobControl::has_time_for(SteadyDuration backlog, SteadyTime now) const {
  return phase_ != Phase::kFlushing || backlog < flush_until_ - now;
}

}  // namespace millrace::engine

#pragma once

#include <cstdint>
#include <optional>

#include "engine/lanes/queued_batch.h"
#include "engine/plan/job_spec.h"
#include "engine/schedule/job_clock.h"

namespace millrace::engine {

enum class Ending : std::uint8_t { kNone, kStopping, kDraining };

/// Where a job is in taking a checkpoint.
enum class Phase : std::uint8_t {
  kRunning,

  /// Slow stages get no new tasks. The others go on until the tasks that were running have returned, so that a slow
  /// call does not stop the whole job.
  kGathering,

  /// Sources stop. Queues that can be emptied in a moment are, which is cheaper than saving them, and bundles end.
  kFlushing,

  /// No task runs. The queues and the lanes are a consistent cut of the job.
  kPaused,

  /// The job's last checkpoint is being written. Anything else that ran now would run again after the stop.
  kSavingLast,
};

/// The phase of a job and the way in which it is ending, and what may run as a result.
class JobControl {
 public:
  explicit JobControl(const JobSpec& spec) : spec_(spec) {}

  Phase phase() const { return phase_; }
  Ending ending() const { return ending_; }
  Epoch epoch() const { return epoch_; }

  /// It stays true if a stop follows the drain.
  bool is_draining() const { return is_draining_; }

  void start(Epoch epoch) { epoch_ = epoch; }

  /// Queues are served for at most `flush_time` once the sources have stopped, or without limit if it is empty.
  void begin_gathering(std::optional<SteadyDuration> flush_time);
  void begin_flushing(SteadyTime now);
  void pause() { phase_ = Phase::kPaused; }
  void resume(bool is_last_checkpoint);

  void begin_drain();
  void begin_stop() { ending_ = Ending::kStopping; }
  void withdraw_stop() { ending_ = Ending::kNone; }

  bool runs_steps() const { return phase_ != Phase::kPaused && phase_ != Phase::kSavingLast; }

  /// Whether sources may read. Back pressure applies only while they may, since otherwise nothing new comes in.
  bool takes_new_input() const;

  /// Whether windows and timers may fire.
  bool does_what_is_due() const;

  /// Whether there is time before the checkpoint to work off this much of a queue.
  bool has_time_for(SteadyDuration backlog, SteadyTime now) const;

 private:
  const JobSpec& spec_;
  Phase phase_ = Phase::kRunning;
  Ending ending_ = Ending::kNone;
  bool is_draining_ = false;
  Epoch epoch_ = 0;
  std::optional<SteadyDuration> flush_time_;
  SteadyTime flush_until_ = kNever;
};

}  // namespace millrace::engine

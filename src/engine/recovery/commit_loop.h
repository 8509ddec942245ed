#pragma once

#include <cstdint>
#include <optional>

#include "engine/job/commit_callbacks.h"
#include "engine/job/job_leases.h"
#include "engine/job/joining_sources.h"
#include "engine/recovery/checkpointer.h"
#include "engine/recovery/savepoints.h"
#include "engine/schedule/scheduler.h"

namespace millrace::engine {

/// Pauses the job now and then, has what it holds saved, and then tells the steps what is durable and delivered. A job
/// without a checkpoint folder goes through the same round, and only saves nothing. One thread at a time.
class CommitLoop {
 public:
  struct Parts {
    const JobSpec& spec;
    JobClock& clock;
    JobQueues& queues;
    Scheduler& scheduler;
    CommitCallbacks& callbacks;
    JoiningSources& joining_sources;
    JobLeases& leases;
    Savepoints& savepoints;
    Checkpointer* checkpointer;  ///< Null in a job that takes no checkpoints.
  };

  explicit CommitLoop(const Parts& job);

  /// Whether the job has any use for one.
  static bool is_needed(const JobSpec& spec);

  /// Goes on until the job ends. Throws if a checkpoint fails for good.
  void run();

  /// Takes one step without waiting for the job. Returns when to take the next, unless the scheduler's commit signal
  /// comes first; or nothing, once the job has ended.
  std::optional<SteadyTime> step();

  /// Whether it has ended the job at a checkpoint, as was requested.
  bool has_stopped_job() const { return has_stopped_job_; }

 private:
  enum class State : std::uint8_t { kBetweenRounds, kPausing, kSnapshotting, kCommitted };

  /// A stop takes two checkpoints. The second records that the first's stable input was delivered, which the next run
  /// would otherwise repeat.
  enum class Round : std::uint8_t { kPeriodic, kFirstOfStop, kLast };

  std::optional<SteadyTime> begin_round_if_due();
  void begin_round(Round round);
  std::optional<SteadyTime> cut_if_paused();
  std::optional<SteadyTime> commit_if_saved();
  std::optional<SteadyTime> end_round();
  bool should_prolong_stop();
  std::optional<SteadyDuration> flush_time() const;

  Parts job_;
  SteadyDuration interval_;
  State state_ = State::kBetweenRounds;
  Round round_ = Round::kPeriodic;
  SteadyTime round_began_at_{};
  SteadyTime due_at_;
  Epoch epoch_ = 0;
  Callbacks finalizers_;
  int rounds_added_to_stop_ = 0;
  bool has_stopped_job_ = false;
};

}  // namespace millrace::engine

#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "engine/schedule/back_pressure.h"
#include "engine/schedule/idlers.h"
#include "engine/schedule/stage_progress.h"
#include "engine/schedule/task.h"
#include "millrace/base/clock.h"
#include "millrace/stage/test_stream_script.h"
#include "runner/job_status.h"

namespace millrace::engine {

/// Decides what each worker does next, and moves watermarks. It prefers the stage furthest downstream, which keeps
/// queues short. Thread-safe, under one lock that is taken a few times for each batch.
///
/// `scheduler.cpp` has the queues and watermarks, `scheduler_choice.cpp` the choice of task,
/// `scheduler_control.cpp` checkpoints and the ways in which a job ends, and `scheduler_report.cpp` its status.
class Scheduler {
 public:
  enum class Ending : std::uint8_t { kNone, kStopping, kDraining };

  Scheduler(const graph::Graph& graph, const Plan& plan, const Budget& budget);

  /// For setting up, and for the checkpointer while the job is paused.
  StageProgress& stage(StageId id) { return stages_[id]; }
  const std::deque<StageProgress>& stages() const { return stages_; }
  void set_status(StageId id, std::size_t lane, const LaneStatus& status);

  /// Before the start, and after any restored elements are queued. `seen` is what counts as late in the stage, and
  /// `announced` is sent on to those after it.
  void restore_watermarks(StageId id, Timestamp seen, Timestamp announced);

  /// The job's processing time.
  SmoothClock& clock() { return clock_; }

  /// `next_checkpoint` is 0 for a job that takes none.
  void start(std::uint64_t next_checkpoint);

  // For workers.

  /// Sleeps until there is a task. Empty once the job is complete or stopped.
  std::optional<Task> next(std::size_t worker);
  void finish(std::size_t worker, const Task& task, const Outcome& outcome);

  /// Whether a parcel for this lane should go to disk first.
  bool should_store(StageId stage, std::size_t lane) const;

  /// Never blocks. Returns whether the lane is now full.
  bool push(StageId stage, std::size_t lane, QueuedBatch parcel);

  /// A task that would shorten a full lane's queue, for its producer to run in the middle of its own.
  std::optional<Task> relief(std::size_t worker, StageId stage, std::size_t lane);

  bool is_held_back(StageId stage, Origin origin);

  /// Whether a splittable stage has too few restrictions left for all workers, and little output on offer to them.
  bool wants_shared_output(StageId stage) const;

  // Each takes work back from the task that `worker` is running, under that task's hold unless it has its own.
  void share(std::size_t worker, StageId stage, QueuedBatch output);
  void defer(std::size_t worker, StageId id, bool was_last_turn, QueuedBatch residual,
             const stage::Resumption& resumption, std::uint64_t since);

  const std::atomic<bool>& stopped() const { return stopped_; }
  const std::atomic<bool>& barrier_waits() const { return barrier_waits_; }

  // For the checkpointer. Those that wait return false if the job ends first.

  /// Until the time comes, or a checkpoint is wanted sooner.
  bool await_checkpoint(SteadyTime due);

  /// Stops the sources, and waits until all that they emitted has gone as far as it can and every bundle has ended.
  bool pause();
  void resume();

  /// Once a stop has given the sources their last turns: if they have all ended, and one could not be read again, lets
  /// the job run to its end instead. A resumed job would never read that source. Returns whether it does.
  bool finish_rather_than_stop();

  /// Releases the stable input that the checkpoint holds.
  void note_durable(std::uint64_t checkpoint);

  // For anyone.

  /// Ends the checkpointer's wait.
  void want_checkpoint();

  /// A stop may follow a drain, and leaves the rest of it to the next run. A drain after a stop is ignored.
  void request(Ending ending);
  Ending ending() const;

  /// Takes up a checkpoint's unfinished drain, even if a stop has been requested.
  void resume_drain();
  bool is_draining() const;

  /// Sets the status's stages and, once the job has started, its phase.
  void report(runner::JobStatus& status) const;

  /// Returns false if the job was complete or stopped already.
  bool stop();

  /// Frees what is left in the queues, once no worker is running.
  void discard_queues();

 private:
  enum class Phase : std::uint8_t { kRunning, kPausing, kPaused };

  struct Script {
    const stage::TestStreamScript* script;
    StageId stage;
    std::size_t played = 0;
    Timestamp now{};
  };

  bool has_ended() const { return stopped_ || incomplete_ == 0; }
  bool takes_new_input() const { return phase_ == Phase::kRunning && ending_ != Ending::kStopping; }
  bool does_what_is_due() const;
  Timestamp now() const { return script_ ? script_->now : clock_.now(); }
  bool is_source(StageId id) const {
    return plan_.stages[id].root == Root::kSplittable && graph_.steps[plan_.stages[id].head].is_unbounded_source();
  }

  // `is_idle` says that the worker has found nothing more pressing.
  std::optional<Task> pick(std::size_t worker);
  std::optional<Task> pick_spill();
  std::optional<Task> pick_bundle_end(std::size_t worker, StageId id, bool is_idle);
  std::optional<Task> pick_from_stage(std::size_t worker, StageId id, bool is_idle);
  std::optional<Task> pick_from_lane(std::size_t worker, StageId id, std::size_t lane, bool is_idle);
  std::optional<Task> pick_from_lane_with_state(std::size_t worker, StageId id, std::size_t lane, bool is_idle);
  std::optional<Task> pick_in_order(std::size_t worker, StageId id, std::size_t index);
  std::optional<Task> pick_restriction(std::size_t worker, StageId id);
  Task make_task(Task::Kind kind, StageId id, std::size_t lane) const;
  std::size_t rows_for_one_task(StageId id, std::size_t lane) const;

  void record_status(StageProgress::LaneProgress& lane, const LaneStatus& status);
  void begin_drain();
  void begin_stop_if_possible();
  bool play_next_event();
  void ask_for_early_checkpoints();
  void assess();
  Pressure pressure() const;
  bool has_full_lane_for(StageId producer, Origin origin) const;
  bool is_relieving(const StageProgress& stage) const;
  runner::StageStatus::Holder holder_of(const StageProgress& stage, bool is_waiting) const;
  void advance(StageId id);

  const graph::Graph& graph_;
  const Plan& plan_;
  const Budget& budget_;
  std::shared_ptr<Idlers> idlers_;
  std::condition_variable checkpointer_has_news_;
  std::atomic<bool> stopped_ = false;
  std::atomic<bool> barrier_waits_ = false;
  bool has_started_ = false;
  Phase phase_ = Phase::kRunning;
  Ending ending_ = Ending::kNone;
  bool is_draining_ = false;      // It stays set if a stop follows.
  bool stop_is_waiting_ = false;  // See `begin_stop_if_possible`.
  mutable SmoothClock clock_;
  Origin last_origin_ = kRestoredOrigin;
  std::uint64_t next_checkpoint_ = 0;
  bool checkpoint_is_wanted_ = false;
  QueueTotals queued_;
  std::size_t state_bytes_ = 0;
  std::size_t pinned_bytes_ = 0;
  std::deque<StageProgress> stages_;
  std::vector<Flow> flows_;
  std::size_t incomplete_;
  std::vector<StageId> finders_;            // In a batch job, those that feed only sources.
  std::vector<StageId> sources_;            // Unbounded ones, in the order of their next turns.
  std::optional<SteadyTime> caught_up_at_;  // When a source last had to wait for input.
  std::optional<Script> script_;

  // Of the present call to `pick`.
  SteadyTime picking_at_;
  std::optional<SteadyTime> deadline_;
};

}  // namespace millrace::engine

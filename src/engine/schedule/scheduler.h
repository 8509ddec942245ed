#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "engine/plan/job_spec.h"
#include "engine/schedule/back_pressure.h"
#include "engine/schedule/bundle_tracker.h"
#include "engine/schedule/job_control.h"
#include "engine/schedule/memory_governor.h"
#include "engine/schedule/progress_tracker.h"
#include "engine/schedule/ready_set.h"
#include "engine/schedule/script_player.h"
#include "engine/schedule/task_picker.h"
#include "engine/schedule/worker_parking.h"
#include "millrace/base/mutex.h"
#include "runner/job_status.h"

namespace millrace::engine {

/// The status of each lane, by stage.
using LaneStatuses = std::vector<std::vector<LaneStatus>>;

/// Where a checkpoint left a stage, beyond what is in its queues and lanes.
struct RestoredStage {
  Timestamp received = kMinTimestamp;   ///< What a keyed stage had been promised.
  Timestamp seen = kMinTimestamp;       ///< What counts as late in it.
  Timestamp announced = kMinTimestamp;  ///< What it had promised the stages after it.
  std::vector<QueuedBatch> retired{};   ///< Restrictions that must wait for the next run.
};

/// How the stages stand while no task runs. Whoever holds one may use the job's lanes and queues until it resumes.
struct PausedJob {
  struct Stage {
    Timestamp received;
    Timestamp announced;
    bool is_waiting;
    bool is_complete;
  };

  std::vector<Stage> stages{};
  Epoch epoch = 0;
  bool is_draining = false;
};

/// What a worker is to do next.
struct Assignment {
  std::optional<Task> task{};
  SteadyTime sleep_until = kNever;  ///< With no task, it sleeps until then, or until its signal is notified.
  bool has_job_ended = false;
};

/// Decides what each worker does next. It joins the parts in this folder under one lock, which a worker takes once for
/// each task. No data moves under that lock, and the work under it does not grow with the job. Thread-safe.
///
/// No call blocks. Threads sleep on signals of their own, so a simulation can play any number of them on one thread.
///
/// `scheduler.cpp` has the workers' side, `scheduler_control.cpp` that of checkpoints and of the ways in which a job
/// ends, and `scheduler_report.cpp` the status.
class Scheduler {
 public:
  /// `chooser` may be null.
  Scheduler(const JobSpec& spec, JobQueues& queues, JobClock& clock, TaskChooser* chooser);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();

  /// The queues have been filled. `next_checkpoint` is 0 for a job that takes none, and `restored` may be empty.
  void start(std::uint64_t next_checkpoint, std::vector<RestoredStage> restored, const LaneStatuses& lanes);

  // For workers.

  /// Takes the outcome of the worker's last task, unless that is null, and gives it the next.
  Assignment next(std::size_t worker, Outcome* outcome);
  WakeSignal& signal_of(std::size_t worker) { return signals_[worker]; }

  /// Tells of a change in the stage's queues that should not wait for the end of the caller's task.
  void notify(StageId stage);

  /// A function that does the same. It may be called even after the job has gone.
  std::function<void()> notifier(StageId stage) const;

  /// The same two for a stage whose only lane awaits something from outside, and is to be fired.
  void wake(StageId stage);
  std::function<void()> waker(StageId stage) const;

  /// What a producer should do about a full lane.
  struct Relief {
    std::optional<Task> task{};  ///< One that shortens the queue, to run in the middle of the producer's own.
    bool is_held_back = false;   ///< With no such task, whether the producer should end its own.
  };

  /// `outcome` is that of the task from the last call, or null.
  Relief relieve(std::size_t worker, StageId producer, Origin origin, StageId stage, std::size_t lane,
                 Outcome* outcome);

  const std::atomic<bool>& stopped() const { return stopped_; }

  /// It is set when the worker's splittable DoFn should yield, for a checkpoint or a stop.
  const std::atomic<bool>& interruption_of(std::size_t worker) const { return workers_[worker].is_interrupted; }

  // For the commit loop, whose signal is notified whenever one of these answers may have changed.

  WakeSignal& commit_signal() { return commit_signal_; }
  bool has_ended() const;

  /// Whether a checkpoint should be taken before its time. Asking withdraws the request.
  bool take_checkpoint_request();

  /// Starts bringing the job to a pause. `flush_time` is as for `JobControl::begin_gathering`.
  void begin_pause(std::optional<SteadyDuration> flush_time);

  /// Empty until the job has paused or is complete.
  std::optional<PausedJob> paused() const;

  /// Writes the stage's parked restrictions to disk, and appends where. The job must be paused.
  void store_parked(StageId stage, SpillWriter& file, std::vector<Extent>& into);

  /// `lanes` may be empty if they have not changed.
  void resume(const LaneStatuses& lanes, bool is_last_checkpoint);
  bool is_snapshotting() const;

  /// Releases the stable input that the checkpoint holds.
  void note_durable(std::uint64_t checkpoint);

  /// Once a stop has given the sources their last turns: if they have all ended, and one could not be read again, lets
  /// the job run to its end instead. A resumed job would never read that source. Returns whether it does.
  bool finish_rather_than_stop();

  // For anyone.

  void request_checkpoint();

  /// A stop may follow a drain, and leaves the rest of it to the next run. A drain after a stop is ignored.
  void request(Ending ending);
  Ending ending() const;

  /// Takes up a checkpoint's unfinished drain, even if a stop has been requested.
  void resume_drain();
  bool is_draining() const;

  /// Sets the status's stages and, once the job has started, its phase.
  void report(runner::JobStatus& status) const;

  /// Ends the job at once. Returns false if it was complete or stopped already.
  bool stop();

  /// Frees the restrictions that are left, once no worker is running.
  void discard_parked();

 private:
  class Handle;

  struct alignas(64) WorkerFlags {
    std::atomic<bool> is_interrupted = false;
  };

  bool is_over() const MILLRACE_REQUIRES(mutex_);
  void finish(std::size_t worker, Outcome& outcome, SteadyTime now) MILLRACE_REQUIRES(mutex_);
  std::optional<Task> pick(std::size_t worker, SteadyTime now, Wakeups& wakeups) MILLRACE_REQUIRES(mutex_);
  std::optional<Task> pick_ready(std::size_t worker, SteadyTime now) MILLRACE_REQUIRES(mutex_);

  bool should_help(std::size_t worker, StageId stage, std::size_t lane) const MILLRACE_REQUIRES(mutex_);

  /// Brings the marked stages' watermarks, back pressure and offers up to date.
  void update(SteadyTime now, Wakeups& wakeups) MILLRACE_REQUIRES(mutex_);

  /// Does that, then wakes whoever has something to do as a result. Every change ends with this.
  void publish(SteadyTime now, Wakeups& wakeups) MILLRACE_REQUIRES(mutex_);

  void advance_phase(SteadyTime now, Wakeups& wakeups) MILLRACE_REQUIRES(mutex_);
  void request_early_checkpoint(StageId id, Wakeups& wakeups) MILLRACE_REQUIRES(mutex_);
  void begin_stop_if_possible(Wakeups& wakeups) MILLRACE_REQUIRES(mutex_);
  void interrupt_workers();
  void record(const LaneStatuses& lanes) MILLRACE_REQUIRES(mutex_);

  // These are read for each element, so they have cache lines to themselves.
  alignas(64) std::atomic<bool> stopped_ = false;
  std::vector<WorkerFlags> workers_;

  const JobSpec& spec_;
  JobQueues& queues_;
  JobClock& clock_;
  std::vector<WakeSignal> signals_;
  std::shared_ptr<Handle> handle_;
  WakeSignal commit_signal_;

  alignas(64) mutable detail::Mutex mutex_;
  JobControl control_ MILLRACE_GUARDED_BY(mutex_);
  ProgressTracker progress_ MILLRACE_GUARDED_BY(mutex_);
  BackPressure pressure_ MILLRACE_GUARDED_BY(mutex_);
  ScriptPlayer script_ MILLRACE_GUARDED_BY(mutex_);
  TaskPicker picker_ MILLRACE_GUARDED_BY(mutex_);
  ReadySet ready_ MILLRACE_GUARDED_BY(mutex_);
  MemoryGovernor memory_ MILLRACE_GUARDED_BY(mutex_);
  BundleTracker bundles_ MILLRACE_GUARDED_BY(mutex_);
  WorkerParking parking_ MILLRACE_GUARDED_BY(mutex_);

  bool has_started_ MILLRACE_GUARDED_BY(mutex_) = false;
  bool has_been_discarded_ MILLRACE_GUARDED_BY(mutex_) = false;
  bool is_checkpoint_requested_ MILLRACE_GUARDED_BY(mutex_) = false;
  bool is_stop_waiting_ MILLRACE_GUARDED_BY(mutex_) = false;
  bool was_snapshotting_ MILLRACE_GUARDED_BY(mutex_) = false;

  /// For each worker, whether it is in a task, and whether that began before the present gathering.
  enum class Activity : std::uint8_t { kNone, kInTask, kInEarlierTask };
  std::vector<Activity> activities_ MILLRACE_GUARDED_BY(mutex_);

  /// Foreground tasks earn background work a share of their time, which it may spend ahead of them.
  SteadyDuration background_credit_ MILLRACE_GUARDED_BY(mutex_){};
};

}  // namespace millrace::engine

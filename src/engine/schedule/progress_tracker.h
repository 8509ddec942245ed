#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <vector>

#include "engine/plan/job_spec.h"
#include "engine/schedule/lane_table.h"
#include "engine/schedule/parked_restrictions.h"
#include "engine/schedule/stage_queues.h"
#include "engine/schedule/stage_set.h"
#include "engine/schedule/task.h"

namespace millrace::engine {

/// One worker's instance of a stage, for as long as it has a task or its steps are set up.
struct StageInstance {
  std::size_t worker = 0;
  bool has_executor = false;
  Timestamp task_hold = kNoTime;

  /// It lasts from a bundle's first task to its end, since steps may keep elements until then. It is no later than the
  /// watermark by which those steps judge lateness, so that what they find on time is on time further on too.
  Timestamp bundle_hold = kNoTime;
  SteadyTime bundle_start{};
};

/// All that holds one stage's watermark, and how far that has come.
struct StageProgress {
  const PlannedStage& plan;
  StageQueues& queues;
  LaneTable lanes;
  std::vector<Timestamp> ports;  ///< What each producer has announced.
  std::vector<StageInstance> instances{};
  ParkedRestrictions parked{};

  Timestamp received = kMinTimestamp;   ///< The earliest of the ports.
  Timestamp pending = kMinTimestamp;    ///< The earliest of that, and of the work that no task has taken.
  Timestamp input = kMinTimestamp;      ///< The earliest of that, and of running tasks.
  Timestamp seen = kMinTimestamp;       ///< The highest that `input` has been. Lateness is judged by it.
  Timestamp announced = kMinTimestamp;  ///< The last watermark sent downstream. Open bundles hold it too.
  SteadyTime announced_at{};

  std::size_t incomplete_awaited = 0;
  bool is_complete = false;  ///< All its input is processed, and its steps are torn down.

  bool is_waiting() const { return incomplete_awaited != 0; }

  /// Null if the worker has none.
  const StageInstance* instance_of(std::size_t worker) const;
};

/// Moves a job's watermarks. A change is noted by marking its stage. The marked stages are then brought up to date in
/// the order of the plan, and each marks only those that it affects, so the cost does not grow with the job.
class ProgressTracker {
 public:
  ProgressTracker(const JobSpec& spec, JobQueues& queues);

  StageProgress& operator[](StageId id) { return stages_[id]; }
  const StageProgress& operator[](StageId id) const { return stages_[id]; }
  std::size_t size() const { return stages_.size(); }

  StageSet& marked() { return marked_; }
  void mark(StageId id) { marked_.insert(id); }
  void mark_all();

  /// Brings the first marked stage up to date, and returns it. Empty once none is marked.
  std::optional<StageId> update_next(SteadyTime now, bool is_draining);

  /// Takes up a task's hold, and its bundle's if it starts one.
  void begin(std::size_t worker, const Task& task, SteadyTime now);

  /// Gives them up, and records what the task has left.
  void finish(std::size_t worker, Outcome& outcome);

  void record(StageId id, std::size_t lane, const LaneStatus& status);
  void raise_port(StageId id, std::size_t port, Timestamp watermark);

  /// Sends a watermark to the stages that this one feeds.
  void announce(StageId id, Timestamp watermark);

  bool is_job_complete() const { return incomplete_ == 0; }
  bool is_snapshotting() const { return !snapshotting_.empty(); }
  std::size_t state_bytes() const { return state_bytes_; }
  std::size_t pinned_bytes() const { return pinned_bytes_; }

 private:
  void complete(StageId id);

  StageOrder upstream_first_;
  std::deque<StageProgress> stages_;
  std::vector<std::vector<StageId>> awaiting_;  // For each stage, those that await it.
  StageSet marked_{upstream_first_};
  StageSet snapshotting_{upstream_first_};
  std::size_t incomplete_;
  std::size_t state_bytes_ = 0;
  std::size_t pinned_bytes_ = 0;
};

}  // namespace millrace::engine

#pragma once

#include <vector>

#include "engine/job/input_files.h"
#include "engine/job/job_lanes.h"
#include "engine/recovery/state_catalog.h"
#include "engine/schedule/scheduler.h"

namespace millrace::engine {

/// One holder's state at a checkpoint, on local disk.
struct CapturedState {
  const StateHolder* holder;
  checkpoint::SavedStep step;  ///< It has no parts yet.
  StateSnapshot state{};
};

/// The parts of a job that hold what a checkpoint saves.
struct SavedParts {
  const JobSpec& spec;
  JobQueues& queues;
  JobLanes& lanes;
  Scheduler& scheduler;
  InputFiles& input_files;
};

/// Takes a job's state at a pause. Queues and restrictions are written at once. The lanes only begin their snapshots,
/// and write them into this object while the job goes on.
class Capture {
 public:
  Capture(const SavedParts& job, const std::vector<StateHolder>& holders, const PausedJob& paused, SpillWriter& file);
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;

  /// For a job that has no workers left to do it.
  void write_snapshots(SpillWriter& file);

  /// Call it once no lane is snapshotting.
  std::vector<CapturedState> finish() &&;

 private:
  void capture_impulse(const StateHolder& holder, const PausedJob& paused, SpillWriter& file);
  void capture_queues(const StateHolder& holder, const PausedJob& paused, SpillWriter& file);
  CapturedState& add(const StateHolder& holder, const PausedJob& paused);

  SavedParts job_;
  std::vector<std::vector<StateSnapshot>> lanes_;  // By stage. The lanes point into it.
  std::vector<CapturedState> captured_;
};

}  // namespace millrace::engine

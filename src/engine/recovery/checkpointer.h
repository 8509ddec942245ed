#pragma once

#include <optional>
#include <vector>

#include "checkpoint/store.h"
#include "engine/recovery/capture.h"
#include "engine/recovery/checkpoint_writer.h"
#include "engine/recovery/restore.h"
#include "engine/recovery/resume_plan.h"
#include "engine/recovery/state_catalog.h"

namespace millrace::engine {

/// A job's side of its checkpoint folder. It resumes the job from the latest checkpoint, and saves the next ones when
/// the commit loop says so. One thread at a time.
class Checkpointer {
 public:
  /// Locks the folder. Throws `PipelineError` if the job cannot be checkpointed, or cannot resume from what is there.
  Checkpointer(const RestoredParts& job, JobClock& clock, JobLeases& leases, CheckpointInfo& info);

  /// Loads the latest checkpoint, and starts the scheduler. Throws if a stop or a cancellation cuts that short.
  void resume_job();

  // These are the steps of one checkpoint.

  /// Notes that the job is about to pause.
  void begin();

  /// Returns the lanes' statuses, which say which of them have snapshots to write.
  LaneStatuses capture(const PausedJob& paused);

  /// Once the snapshots are whole, makes the checkpoint durable. The job goes on meanwhile.
  void commit();

  /// Once the job is complete: records that the next run starts afresh or, after a drain, from the sources' positions.
  void finish();

 private:
  void forget_withdrawn_flags();
  checkpoint::Manifest next_manifest(checkpoint::Status status);
  std::vector<CapturedState> capture_after_drain(const PausedJob& complete);

  RestoredParts job_;
  const JobSpec& spec_;
  JobClock& clock_;
  CheckpointInfo& info_;
  std::vector<StateHolder> holders_;
  checkpoint::Store store_;
  ResumePlan resume_;  // It points into the store's latest manifest, and is emptied before that is replaced.
  CheckpointWriter writer_;
  SpillWriter file_;
  std::optional<Capture> capture_;
  checkpoint::Status captured_status_ = checkpoint::Status::kRunning;
};

}  // namespace millrace::engine

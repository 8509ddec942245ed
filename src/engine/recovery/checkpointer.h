#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "checkpoint/store.h"
#include "engine/recovery/capture.h"
#include "engine/recovery/checkpoint_writer.h"
#include "engine/recovery/restore.h"
#include "engine/recovery/resume_plan.h"
#include "engine/recovery/starting_point.h"
#include "engine/recovery/state_catalog.h"

namespace millrace::engine {

/// A job's side of its checkpoint folder. It resumes the job from the latest checkpoint, and saves the next ones when
/// the commit loop says so. One thread at a time.
class Checkpointer {
 public:
  /// Locks the folder, and plans the resume. Throws `PipelineError` if the job cannot be checkpointed, or cannot resume
  /// from what is there.
  Checkpointer(const RestoredParts& job, JobClock& clock, JobLeases& leases, CheckpointInfo& info);

  /// Loads the latest checkpoint, and starts the scheduler. Throws if a stop or a cancellation cuts that short.
  void resume_job();

  // These are the steps of one checkpoint.

  /// Notes that the job is about to pause.
  void begin();

  /// Returns the lanes' statuses, which say which of them have snapshots to write.
  LaneStatuses capture(const PausedJob& paused);

  /// Whether what was captured holds output that is published once it is durable.
  bool awaits_publishing() const { return awaits_publishing_; }

  /// Once the snapshots are whole, makes the checkpoint durable, and returns its number. The job goes on meanwhile.
  /// The `pinned` checkpoints are not pruned.
  std::uint64_t commit(std::set<std::uint64_t> pinned);

  /// Once the job is complete: records that the next run starts afresh or, after a drain, from the sources' positions.
  void finish();

 private:
  void plan();
  void adopt(StartingPoint& start);
  void describe_run();
  void report_resume(const ResumePlan& resume);
  void forget_withdrawn_flags();
  checkpoint::Manifest next_manifest(checkpoint::Status status);
  std::vector<CapturedState> capture_after_drain(const PausedJob& complete);

  RestoredParts job_;
  const JobSpec& spec_;
  JobClock& clock_;
  CheckpointInfo& info_;
  std::vector<StateHolder> holders_;
  checkpoint::Store store_;
  std::optional<StartingPoint> start_;  // It is set from the plan until the resume, if `--start_from` applies.
  ResumePlan resume_;  // It points into that manifest or else the store's latest, and is emptied before either goes.
  CheckpointWriter writer_;
  SpillWriter file_;
  std::optional<Capture> capture_;
  checkpoint::Status captured_status_ = checkpoint::Status::kRunning;
  bool awaits_publishing_ = false;
};

}  // namespace millrace::engine

#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "checkpoint/store.h"
#include "engine/job_context.h"
#include "engine/recovery/checkpoint_writer.h"
#include "engine/recovery/resume_plan.h"
#include "engine/recovery/state_catalog.h"

namespace millrace::engine {

/// Resumes a job, and takes its checkpoints. The job pauses only while changed state goes to local disk; copying that
/// to the checkpoint folder goes on beside it. One thread at a time.
class Checkpointer {
 public:
  /// Locks the folder. Throws `PipelineError` if the job cannot be checkpointed, or cannot resume from what is there.
  explicit Checkpointer(JobContext& job);

  /// Loads the latest checkpoint, and starts the scheduler. Throws if a stop or a cancellation cuts that short.
  void resume_job();

  /// Takes checkpoints until the job ends. Returns whether it stopped the job, as was requested.
  bool run();

  /// Once the job is complete: records that the next run starts afresh or, after a drain, from the sources' positions.
  void finish();

 private:
  void forget_withdrawn_flags();
  bool take_checkpoint();
  std::vector<CapturedState> capture();
  void capture_input_files(CapturedState& impulse);
  std::vector<std::vector<StateSnapshot>> snapshot_lanes();
  void commit(const std::vector<CapturedState>& captured, checkpoint::Status status, const Callbacks& finalizers);

  JobContext& job_;
  std::vector<StateHolder> holders_;
  checkpoint::Store store_;
  ResumePlan resume_;  // It points into the store's latest manifest, and is emptied before that is replaced.
  CheckpointWriter writer_{job_, store_};
  std::deque<SpillWriter> files_;  // One for each thread that takes snapshots.
};

}  // namespace millrace::engine

#pragma once

#include <functional>
#include <vector>

#include "checkpoint/store.h"
#include "engine/job_context.h"
#include "engine/recovery/restore.h"

namespace millrace::engine {

/// One holder's state at a checkpoint, on local disk.
struct CapturedState {
  const StateHolder* holder;
  checkpoint::SavedStep step;  ///< Without its parts.
  StateSnapshot state{};
};

/// Copies captured state to the checkpoint folder, and commits it. One thread at a time.
///
/// A checkpoint that fails is tried again, as it was captured, while the job goes on. Skipping it would leave a gap in
/// the manifests' numbers, and it is by claiming the next number that a job learns of a successor.
class CheckpointWriter {
 public:
  CheckpointWriter(JobContext& job, checkpoint::Store& store) : job_(job), store_(store) {}

  /// Notes what the folder has already.
  void set_saved(SavedExtents saved) { saved_ = std::move(saved); }

  /// Returns once the checkpoint is durable. Throws if failures go on, or the job ends first.
  void write(const std::vector<CapturedState>& captured, checkpoint::Status status);

 private:
  /// Returns where every part now is.
  SavedExtents upload(const std::vector<CapturedState>& captured);
  checkpoint::Blob upload(const Extent& extent);
  void with_retries(const std::function<void()>& attempt);

  JobContext& job_;
  checkpoint::Store& store_;
  SavedExtents saved_;
};

/// The manifest that follows `latest`, with no steps yet.
checkpoint::Manifest next_manifest(const checkpoint::Manifest& latest, JobContext& job, checkpoint::Status status);

}  // namespace millrace::engine

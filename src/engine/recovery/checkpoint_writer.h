#pragma once

#include <functional>
#include <vector>

#include "checkpoint/store.h"
#include "engine/job/job_leases.h"
#include "engine/recovery/restore.h"
#include "engine/recovery/saved_extents.h"

namespace millrace::engine {

/// Copies captured state to the checkpoint folder, and commits it. One thread at a time may use it.
///
/// A checkpoint that fails is tried again, as it was captured, while the job goes on. Skipping it would leave a gap in
/// the manifests' numbers, and it is by claiming the next number that a job learns of a successor.
class CheckpointWriter {
 public:
  CheckpointWriter(const JobSpec& spec, checkpoint::Store& store, JobCounters& counters, Interruptions& interruptions,
                   JobLeases& leases)
      : spec_(spec), store_(store), counters_(counters), interruptions_(interruptions), leases_(leases) {}

  /// Notes what the folder has already.
  void set_saved(SavedExtents saved) { saved_ = std::move(saved); }

  /// `manifest` has no steps yet. Returns once the checkpoint is durable. Throws if failures go on, or the job ends
  /// first.
  void write(const std::vector<CapturedState>& captured, checkpoint::Manifest manifest);

 private:
  /// Returns the extents that the folder lacks, or has only in a mostly dead file. It adds the others to `kept`.
  std::vector<Extent> find_unsaved(const std::vector<CapturedState>& captured, SavedExtents& kept) const;
  void with_retries(const std::function<void()>& attempt);

  const JobSpec& spec_;
  checkpoint::Store& store_;
  JobCounters& counters_;
  Interruptions& interruptions_;
  JobLeases& leases_;
  SavedExtents saved_;
};

}  // namespace millrace::engine

#pragma once

#include <memory>
#include <vector>

#include "engine/job/interruptions.h"
#include "engine/plan/job_spec.h"
#include "millrace/graph/lease.h"

namespace millrace::engine {

/// What makes this process the job's only owner: the graph's leases, or else one for a checkpoint folder that has no
/// lock. One thread at a time.
class JobLeases {
 public:
  /// Throws `PipelineError` if no file system knows the checkpoint folder.
  JobLeases(const JobSpec& spec, Interruptions& interruptions);

  bool empty() const { return leases_.empty(); }

  /// Waits for all of them. Returns false if the job was asked to end first.
  bool acquire();

  /// Throws if another process has taken the job over.
  void confirm() const;

  void release() { leases_.clear(); }

 private:
  Interruptions& interruptions_;
  std::vector<std::shared_ptr<graph::Lease>> leases_;
};

}  // namespace millrace::engine

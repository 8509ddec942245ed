#pragma once

#include <atomic>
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

  /// Whether `acquire` is waiting for another process. Any thread may ask.
  bool is_standby() const { return *is_standby_; }

  /// Throws if another process has taken the job over.
  void confirm() const;

  void release() { leases_.clear(); }

 private:
  Interruptions& interruptions_;
  std::vector<std::shared_ptr<graph::Lease>> leases_;
  std::shared_ptr<std::atomic<bool>> is_standby_ = std::make_shared<std::atomic<bool>>();  // The leases share it.
};

}  // namespace millrace::engine

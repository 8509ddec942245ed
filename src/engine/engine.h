#pragma once

#include <memory>
#include <optional>

#include "engine/execute/worker_context.h"
#include "engine/job/job_leases.h"
#include "engine/recovery/checkpointer.h"
#include "engine/recovery/commit_loop.h"

namespace millrace::engine {

/// Builds the parts of one job and joins them up. It has no threads: `embedded_job.cpp` runs its workers and its commit
/// loop on the system's, and a simulation runs them in turns on one.
class Engine {
 public:
  /// `chooser` may be null. Throws `PipelineError` if the job cannot use its checkpoint folder.
  Engine(std::shared_ptr<const graph::Graph> graph, Plan plan, PipelineOptions options, JobClock& clock,
         TaskChooser* chooser = nullptr);

  const JobSpec& spec() const { return spec_; }
  Scheduler& scheduler() { return scheduler_; }
  Interruptions& interruptions() { return interruptions_; }
  Savepoints& savepoints() { return savepoints_; }
  JobLeases& leases() { return leases_; }
  const JobLeases& leases() const { return leases_; }
  FailureLatch& failures() { return failures_; }
  const FailureLatch& failures() const { return failures_; }
  const WorkerContext& worker_context() const { return worker_context_; }

  /// Once the leases are held: restores the job, and lets its workers start. Returns false if a stop has cut the
  /// restore short, which leaves the checkpoint as it was.
  bool start();

  CommitLoop make_commit_loop();

  // These come in this order, once the workers and the commit loop have ended.

  /// Only for a job that is complete.
  void commit_the_end();

  /// Frees all but the results, and runs what was left for the end.
  void release();
  void unlock();

  MetricResults metrics() const { return counters_.metrics(); }
  runner::JobStatus status() const;
  const void* collected(graph::StepId view) const { return lanes_.collected(view); }

 private:
  SavedParts saved_parts() { return {spec_, queues_, lanes_, scheduler_, input_files_}; }
  Checkpointer& open_checkpoints();

  JobSpec spec_;
  JobClock& clock_;
  JobQueues queues_{spec_};
  Scheduler scheduler_;
  JobLanes lanes_{spec_, queues_};
  JobCounters counters_{spec_.graph(), spec_.plan(), spec_.budget().workers, spec_.options().monitor};
  CommitCallbacks callbacks_{spec_};
  Interruptions interruptions_{spec_.graph()};
  FailureLatch failures_{spec_.options(), scheduler_, interruptions_};
  JobLeases leases_{spec_, interruptions_};
  InputFiles input_files_{spec_.graph(), spec_.plan(), spec_.options()};
  JoiningSources joining_sources_{spec_.graph(), spec_.plan()};
  SpareValues spare_values_{spec_.budget().spare_value_bytes};
  Savepoints savepoints_{spec_, scheduler_, interruptions_};
  CheckpointInfo checkpoint_info_;  // It is set before the workers start.
  std::optional<Checkpointer> checkpointer_;
  WorkerContext worker_context_{spec_,      clock_,    queues_,      scheduler_,       lanes_,        counters_,
                                callbacks_, failures_, input_files_, joining_sources_, spare_values_, checkpoint_info_};
};

}  // namespace millrace::engine

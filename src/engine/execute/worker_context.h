#pragma once

#include <cstddef>
#include <optional>

#include "engine/execute/scrambler.h"
#include "engine/execute/spare_values.h"
#include "engine/job/commit_callbacks.h"
#include "engine/job/failure_latch.h"
#include "engine/job/input_files.h"
#include "engine/job/job_counters.h"
#include "engine/job/job_lanes.h"
#include "engine/job/joining_sources.h"
#include "engine/schedule/scheduler.h"
#include "fs/spill_file.h"

namespace millrace::engine {

/// The parts of a job that its workers share.
struct WorkerContext {
  const JobSpec& spec;
  JobClock& clock;
  JobQueues& queues;
  Scheduler& scheduler;
  JobLanes& lanes;
  JobCounters& counters;
  CommitCallbacks& callbacks;
  FailureLatch& failures;
  InputFiles& input_files;
  JoiningSources& joining_sources;
  SpareValues& spare_values;
  const CheckpointInfo& checkpoint_info;
};

/// Runs a task in the middle of another, which is only ever for a stage downstream of it, or to spill.
class TaskRunner {
 public:
  virtual ~TaskRunner() = default;
  virtual Outcome perform(Task task) = 0;
};

/// What one worker has to itself, whichever stage it is running.
struct WorkerResources {
  std::size_t index;
  TaskRunner& runner;
  SpillWriter file;
  std::optional<Scrambler> scrambler{};
};

}  // namespace millrace::engine

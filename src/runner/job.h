#pragma once

#include <chrono>
#include <optional>

#include "millrace/graph/graph.h"
#include "millrace/metrics/metrics.h"
#include "millrace/runner/job_state.h"
#include "runner/job_status.h"

namespace millrace::runner {

/// A graph that some runner is running. Thread-safe.
class Job {
 public:
  virtual ~Job() = default;

  /// Returns `kRunning` only if the time ran out. By any other state, the job has released its files and functions.
  virtual JobState wait(std::optional<std::chrono::milliseconds> timeout) = 0;

  /// Asks it to stop, and returns at once: false if it had ended or been stopped already.
  virtual bool cancel() = 0;

  /// Each asks for that end, and returns at once. A job with no checkpoints cannot stop, and is cancelled.
  virtual void stop() = 0;
  virtual void drain() = 0;

  /// Cancels it if it is still running, and returns once it has no threads.
  virtual void shut_down() = 0;

  /// The state must be `kFailed`.
  virtual PipelineError error() const = 0;

  virtual MetricResults metrics() const = 0;

  /// A runner that has its own ways to watch a job returns an empty status.
  virtual JobStatus status() const { return {}; }

  /// What a `Collect` step gathered, once the state is `kDone`.
  virtual const void* collected(graph::StepId view) const = 0;
};

}  // namespace millrace::runner

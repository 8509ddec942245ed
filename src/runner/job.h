#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "millrace/graph/graph.h"
#include "millrace/metrics/metrics.h"
#include "millrace/runner/job_state.h"
#include "runner/job_status.h"

namespace millrace::runner {

enum class SavepointAt : std::uint8_t { kNow, kStop };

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

  /// A job that needs this process is stopped instead.
  virtual void detach() { stop(); }

  /// Returns the number of the savepoint's checkpoint once it is whole. Throws `PipelineError`.
  virtual std::uint64_t take_savepoint(const std::string& /*folder*/, SavepointAt /*when*/) {
    throw PipelineError({.cause = "savepoints are for the embedded runner"});
  }

  /// Cancels it if it is still running, and returns once it has no threads.
  virtual void shut_down() = 0;

  /// The state must be `kFailed`.
  virtual PipelineError error() const = 0;

  virtual MetricResults metrics() const = 0;

  /// A runner that has its own ways to watch a job returns an empty status.
  virtual JobStatus status() const { return {}; }

  /// How it is doing, as a line of text or as the status page's JSON. It is empty if nothing watches the job.
  virtual std::string progress(bool /*as_json*/) { return ""; }

  /// What a `Collect` step gathered, once the state is `kDone`.
  virtual const void* collected(graph::StepId view) const = 0;
};

}  // namespace millrace::runner

#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "millrace/metrics/metrics.h"
#include "millrace/options/pipeline_options.h"
#include "millrace/runner/job_state.h"
#include "millrace/sdk/pcollection.h"

namespace millrace {

namespace runner {
class Job;
}
namespace control {
class Server;
}

/// A handle on a job. Thread-safe, and it may outlive its pipeline.
class PipelineResult {
 public:
  JobState state() const;

  /// Returns how the job ended, or throws the job's `PipelineError`.
  JobState wait_until_finish() const;

  /// The same, or `kRunning` once the time is up.
  JobState wait_until_finish(std::chrono::milliseconds timeout) const;

  /// Asks the job to stop, and returns at once. Each worker ends the element that it is on.
  void cancel() const;

  /// Asks it to take a checkpoint, publish what that holds, and stop. With no checkpoint folder, this cancels it.
  void stop() const;

  /// Asks it to stop its unbounded sources, close all windows and finish.
  void drain() const;

  /// Leaves a job to the cluster that runs it. Any other job needs this process, and is stopped as by `stop`.
  void detach() const;

  /// Writes a savepoint of a stream to `folder`, which must be empty or absent, and returns once that is whole. The job
  /// goes on, also if this throws `PipelineError`.
  void take_savepoint(const std::string& folder) const;

  /// Stops the job as `stop` does, and returns once its last checkpoint is a savepoint in `folder` too. If the folder
  /// cannot be used, it throws `PipelineError` and the job goes on.
  void stop_with_savepoint(const std::string& folder) const;

  MetricResults metrics() const;

  /// Waits for the job, and returns what `Collect` gathered, in no particular order. It lasts as long as the pipeline
  /// or any of its results does. Throws `PipelineError` if the job failed or was cancelled.
  template <class T>
  const std::vector<T>& get(const Collected<T>& collected) const {
    return *static_cast<const std::vector<T>*>(contents(collected.pipeline, collected.step));
  }

 private:
  friend class Pipeline;
  PipelineResult(PBegin pipeline, std::shared_ptr<runner::Job> job);

  JobState throw_if_failed(JobState state) const;
  const void* contents(const PBegin& pipeline, graph::StepId view) const;

  PBegin pipeline_;
  std::shared_ptr<runner::Job> job_;
};

/// A graph under construction, then the owner of its job. Build it from one thread.
class Pipeline : public PBegin {
 public:
  /// Throws `OptionsError`.
  explicit Pipeline(PipelineOptions options = {});
  Pipeline(Pipeline&&) noexcept;
  Pipeline& operator=(Pipeline&&) = delete;

  /// Cancels a job that is still running, and joins its threads.
  ~Pipeline();

  // As in `PBegin`, but a source's `expand` may take the `Pipeline&` itself.
  template <class Transform>
  auto apply(Transform&& transform, SourceLine line = SourceLine::current()) {
    return detail::apply_transform(*this, transform, nullptr, line);
  }
  template <class Transform>
  auto apply(const std::string& name, Transform&& transform, SourceLine line = SourceLine::current()) {
    return detail::apply_transform(*this, transform, &name, line);
  }

  const PipelineOptions& options() const { return options_; }
  void set_checkpoint_dir(std::string folder) { options_.checkpoint_dir = std::move(folder); }

  /// Starts the job and returns at once. A pipeline runs once.
  PipelineResult run();

 private:
  PipelineOptions options_;
  std::shared_ptr<runner::Job> job_;
  std::shared_ptr<control::Server> control_;
};

}  // namespace millrace

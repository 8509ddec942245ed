#pragma once

#include <optional>

#include "engine/job/interruptions.h"
#include "engine/schedule/scheduler.h"
#include "millrace/base/error.h"
#include "millrace/base/mutex.h"
#include "millrace/options/pipeline_options.h"

namespace millrace::engine {

/// Keeps a job's first failure, which ends the job. Thread-safe.
class FailureLatch {
 public:
  FailureLatch(const PipelineOptions& options, Scheduler& scheduler, Interruptions& interruptions)
      : options_(options), scheduler_(scheduler), interruptions_(interruptions) {}

  /// Stops the job with this error, unless it was stopped or has failed already.
  void fail(const PipelineError& error);
  std::optional<PipelineError> error() const;

 private:
  const PipelineOptions& options_;
  Scheduler& scheduler_;
  Interruptions& interruptions_;
  mutable detail::Mutex mutex_;
  std::optional<PipelineError> error_ MILLRACE_GUARDED_BY(mutex_);
};

}  // namespace millrace::engine

#include "engine/job/failure_latch.h"

#include <utility>

namespace millrace::engine {

void FailureLatch::fail(const PipelineError& error) {
  PipelineError::Details details = error.details();
  details.cause = options_.redact(details.cause);
  details.element = options_.redact(details.element);
  {
    const detail::Lock lock(mutex_);
    // A job that is complete can still fail, at its last checkpoint.
    if (!error_ && (scheduler_.stop() || !scheduler_.stopped())) error_.emplace(std::move(details));
  }
  interruptions_.abort();
}

std::optional<PipelineError> FailureLatch::error() const {
  const detail::Lock lock(mutex_);
  return error_;
}

}  // namespace millrace::engine

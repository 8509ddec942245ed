#pragma once

#include <string_view>

#include "millrace/runner/job_state.h"

namespace millrace::runner {

/// The word by which the status page and the `millrace` command call a state.
constexpr std::string_view name_of(JobState state) {
  switch (state) {
    case JobState::kDone:
      return "done";
    case JobState::kFailed:
      return "failed";
    case JobState::kCancelled:
      return "cancelled";
    case JobState::kStopped:
      return "stopped";
    case JobState::kDrained:
      return "drained";
    case JobState::kDetached:
      return "detached";
    case JobState::kRunning:
      break;
  }
  return "running";
}

}  // namespace millrace::runner

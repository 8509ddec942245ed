#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>

#include "millrace/runner/job_state.h"

namespace millrace::runner {

/// How a job ended, for any thread to wait on.
class EndState {
 public:
  /// Returns `kRunning` only if the time ran out.
  JobState wait(std::optional<std::chrono::milliseconds> timeout) {
    std::unique_lock lock(mutex_);
    const auto has_ended = [this] { return state_ != JobState::kRunning; };
    if (timeout) {
      ended_.wait_for(lock, *timeout, has_ended);
    } else {
      ended_.wait(lock, has_ended);
    }
    return state_;
  }

  void set(JobState state) {
    const std::scoped_lock lock(mutex_);
    state_ = state;
    ended_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable ended_;
  JobState state_ = JobState::kRunning;
};

}  // namespace millrace::runner

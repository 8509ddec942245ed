#pragma once

#include <chrono>
#include <condition_variable>
#include <optional>

#include "millrace/base/mutex.h"
#include "millrace/runner/job_state.h"

namespace millrace::runner {

/// How a job ended, for any thread to wait on.
class EndState {
 public:
  /// Returns `kRunning` only if the time ran out.
  JobState wait(std::optional<std::chrono::milliseconds> timeout) {
    detail::Lock lock(mutex_);
    const auto has_ended = [this]() MILLRACE_REQUIRES(mutex_) { return state_ != JobState::kRunning; };
    if (timeout) {
      ended_.wait_for(lock.native(), *timeout, has_ended);
    } else {
      ended_.wait(lock.native(), has_ended);
    }
    return state_;
  }

  void set(JobState state) {
    const detail::Lock lock(mutex_);
    state_ = state;
    ended_.notify_all();
  }

 private:
  detail::Mutex mutex_;
  std::condition_variable ended_;
  JobState state_ MILLRACE_GUARDED_BY(mutex_) = JobState::kRunning;
};

}  // namespace millrace::runner

#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <optional>
#include <vector>

namespace millrace::engine {

using SteadyTime = std::chrono::steady_clock::time_point;

/// The scheduler's lock, and the workers that have nothing to do. A source's signal shares it, and may outlive the job.
/// All but `mutex` is used under that.
class Idlers {
 public:
  explicit Idlers(std::size_t workers) : asleep_(workers) {}

  std::mutex mutex;

  /// Whether every worker but the caller has found nothing to do since the last change.
  bool all_others_asleep() const { return count_ + 1 == asleep_.size(); }
  bool all_asleep() const { return count_ == asleep_.size(); }

  void sleep(std::size_t worker, std::unique_lock<std::mutex>& lock, std::optional<SteadyTime> until) {
    asleep_[worker] = true;
    ++count_;
    until ? void(changed_.wait_until(lock, *until)) : changed_.wait(lock);
    if (asleep_[worker]) --count_;
    asleep_[worker] = false;
  }

  void wake_all() {
    if (count_ == 0) return;
    count_ = 0;
    std::fill(asleep_.begin(), asleep_.end(), false);
    changed_.notify_all();
  }

 private:
  std::condition_variable changed_;
  std::vector<bool> asleep_;
  std::size_t count_ = 0;
};

}  // namespace millrace::engine

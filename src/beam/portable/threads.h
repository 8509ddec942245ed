#pragma once

#include <chrono>
#include <functional>
#include <future>
#include <list>
#include <utility>

#include "millrace/base/mutex.h"

namespace millrace::portable {

/// Runs each task on a thread of its own, and waits for them all as it is destroyed. Thread-safe.
class Threads {
 public:
  /// `task` must not throw.
  void start(std::function<void()> task) {
    const detail::Lock lock(mutex_);
    running_.remove_if(
        [](const auto& each) { return each.wait_for(std::chrono::seconds(0)) == std::future_status::ready; });
    running_.push_back(std::async(std::launch::async, std::move(task)));
  }

 private:
  detail::Mutex mutex_;
  std::list<std::future<void>> running_ MILLRACE_GUARDED_BY(mutex_);
};

}  // namespace millrace::portable

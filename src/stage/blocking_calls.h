#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <memory>
#include <stop_token>
#include <thread>
#include <vector>

#include "metrics/cells.h"
#include "millrace/base/mutex.h"
#include "stage/async_call.h"

namespace millrace::stage {

/// Calls the function, and takes what it throws for its answer. `function` is created if it is null.
void make_attempt(const AsyncLogic& logic, std::unique_ptr<AsyncFunction>& function, const void* element,
                  const std::shared_ptr<Attempt>& attempt);

/// The metrics that a function has recorded on its calls' threads, on their way to those of its step.
class CallMetrics {
 public:
  /// Takes them from the present thread's cells.
  void collect() {
    const detail::Lock lock(mutex_);
    detail::MetricCells::current()->move_to(cells_);
  }

  /// Gives them to the step that the present thread is running.
  void deliver() {
    const detail::Lock lock(mutex_);
    if (detail::MetricCells* step = detail::MetricCells::current()) cells_.move_to(*step);
  }

 private:
  detail::Mutex mutex_;
  detail::MetricCells cells_ MILLRACE_GUARDED_BY(mutex_);
};

/// Threads for a function that blocks, each with its own copy of that. They are started as they are needed, up to the
/// limit on calls in flight. So a call that has timed out counts against the limit until it returns.
class BlockingCalls {
 public:
  BlockingCalls(const AsyncLogic& logic, CallMetrics& metrics) : logic_(logic), metrics_(metrics) {}

  /// `stop` interrupts the attempt's waits. One thread at a time may call this.
  void start(const AsyncCall& call, std::shared_ptr<Attempt> attempt, std::stop_token stop);

 private:
  struct Work {
    std::shared_ptr<const Batch> batch;
    std::size_t row;
    std::shared_ptr<Attempt> attempt;
    std::stop_token stop;
  };

  void serve(const std::stop_token& closed);

  const AsyncLogic& logic_;
  CallMetrics& metrics_;
  detail::Mutex mutex_;
  std::condition_variable_any has_work_;
  std::deque<Work> work_ MILLRACE_GUARDED_BY(mutex_);
  std::size_t idle_ MILLRACE_GUARDED_BY(mutex_) = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace millrace::stage

#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <memory>
#include <stop_token>
#include <thread>
#include <vector>

#include "millrace/base/mutex.h"
#include "stage/async_call.h"

namespace millrace::stage {

/// Calls the function, and takes what it throws for its answer. `function` is created if it is null.
void make_attempt(const AsyncLogic& logic, std::unique_ptr<AsyncFunction>& function, const void* element,
                  const std::shared_ptr<Attempt>& attempt);

/// Threads for a function that blocks, each with its own copy of that. They are started as they are needed, up to the
/// limit on calls in flight. So a call that has timed out counts against the limit until it returns.
class BlockingCalls {
 public:
  explicit BlockingCalls(const AsyncLogic& logic) : logic_(logic) {}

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
  detail::Mutex mutex_;
  std::condition_variable_any has_work_;
  std::deque<Work> work_ MILLRACE_GUARDED_BY(mutex_);
  std::size_t idle_ MILLRACE_GUARDED_BY(mutex_) = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace millrace::stage

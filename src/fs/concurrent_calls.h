#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <future>
#include <optional>
#include <stop_token>

#include "base/connector_memory.h"

namespace millrace::detail {

/// Calls to a file system that overlap, so that their waits for a network do. Each runs on a thread of its own, and is
/// interrupted when its starter would be. One thread at a time may use this object.
class ConcurrentCalls {
 public:
  /// If only one may run at a time, `start` makes the call itself.
  explicit ConcurrentCalls(std::size_t at_once) : at_once_(at_once) {}
  ConcurrentCalls(const ConcurrentCalls&) = delete;
  ConcurrentCalls& operator=(const ConcurrentCalls&) = delete;
  ~ConcurrentCalls() { abandon(); }

  /// Waits for room first, and may throw what an earlier call threw. `bytes` is the memory that this call holds. The
  /// calls that run together hold at most a share of the job's memory limit, up to 32 MiB. A call that holds more than
  /// its share by itself is waited for.
  void start(std::function<void()> call, std::size_t bytes = 0);

  /// Returns once all have succeeded. Throws what the earliest to be started threw, once the others have ended.
  void wait();

  /// Interrupts the calls, and waits for them to end.
  void abandon();

 private:
  struct Running {
    std::future<void> result;
    std::size_t bytes;
  };

  void wait_for_oldest();

  std::size_t at_once_;
  std::stop_source abandoned_;
  std::deque<Running> running_;
  std::size_t bytes_ = 0;
  std::optional<BufferShare> share_;  // It is taken by the first call that holds memory, and given up by `wait`.
};

/// Calls `call` with each item of a container, `at_once` at a time, and returns when all have ended.
template <class Items, class Call>
void for_each_at_once(std::size_t at_once, Items& items, const Call& call) {
  ConcurrentCalls calls(std::size(items) > 1 ? at_once : 1);
  for (auto& item : items) calls.start([&call, &item] { call(item); });
  calls.wait();
}

}  // namespace millrace::detail

#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <map>
#include <set>
#include <string>

#include "beam/harness/runner_link.h"
#include "millrace/base/mutex.h"

namespace millrace::harness {

/// The input of a worker's bundles, which share one stream. It may arrive before its instruction does. Thread-safe.
class Inbox {
 public:
  /// Waits while that bundle has much unread, so that a slow bundle slows the runner.
  void push(const std::string& instruction, Chunk chunk);

  /// Throws once it is closed.
  Chunk pop(const std::string& instruction);

  void abandon(const std::string& instruction);
  void close();

  /// While one lives, a bundle is waiting for its state. The runner may in turn be waiting to write another bundle's
  /// input, so `push` must not wait for ever.
  class Stall {
   public:
    explicit Stall(Inbox& inbox);
    Stall(const Stall&) = delete;
    Stall& operator=(const Stall&) = delete;
    ~Stall();

   private:
    Inbox& inbox_;
  };

 private:
  struct Queue {
    std::deque<Chunk> chunks;
    std::size_t bytes = 0;
  };

  detail::Mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, Queue> queues_ MILLRACE_GUARDED_BY(mutex_);  // None is empty.
  std::set<std::string> abandoned_ MILLRACE_GUARDED_BY(mutex_);
  std::size_t stalls_ MILLRACE_GUARDED_BY(mutex_) = 0;
  bool closed_ MILLRACE_GUARDED_BY(mutex_) = false;
};

}  // namespace millrace::harness

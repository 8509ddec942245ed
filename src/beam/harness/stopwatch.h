#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <utility>

#include "beam/portable/monitoring.h"
#include "millrace/base/mutex.h"

namespace millrace::harness {

class Node;

/// Divides a bundle's time among its nodes. A node's time leaves out that of the nodes that it emits to. Thread-safe.
class Stopwatch {
  using Clock = std::chrono::steady_clock;

 public:
  enum class Phase : std::uint8_t { kStart, kProcess, kFinish };
  using Account = std::pair<const Node*, Phase>;

  /// Gives the time to that phase of a node while it lives. The stopwatch may be null.
  class Scope {
   public:
    Scope(Stopwatch* stopwatch, const Node* node, Phase phase) : stopwatch_(stopwatch) {
      if (stopwatch_ != nullptr) outer_ = stopwatch_->switch_to({node, phase});
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      if (stopwatch_ != nullptr) stopwatch_->switch_to(outer_);
    }

   private:
    Stopwatch* stopwatch_;
    Account outer_{};
  };

  void reset();

  /// It includes the call that is under way.
  portable::ExecutionTimes times_of(const Node* node) const;

 private:
  /// Returns the account that had the time until now.
  Account switch_to(Account next);

  mutable detail::Mutex mutex_;
  std::map<Account, Clock::duration> spent_ MILLRACE_GUARDED_BY(mutex_);  // It goes up to `since_`.
  Account current_ MILLRACE_GUARDED_BY(mutex_){};
  Clock::time_point since_ MILLRACE_GUARDED_BY(mutex_) = Clock::now();
};

}  // namespace millrace::harness

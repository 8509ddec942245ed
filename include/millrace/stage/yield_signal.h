#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include "millrace/stage/monotonic_clock.h"

namespace millrace {

/// Tells a splittable DoFn's tracker that the runner wants the call to end: for a checkpoint, because a later step is
/// behind, or because the call has had its turn. Cheap enough to ask for each element.
class YieldSignal {
 public:
  using Clock = std::chrono::steady_clock;

  /// Another thread raises the signal by setting `interrupted`.
  explicit YieldSignal(const std::atomic<bool>& interrupted,
                       const stage::MonotonicClock& clock = stage::MonotonicClock::system())
      : interrupted_(interrupted), clock_(clock) {}

  bool is_raised() {
    return raised_ || interrupted_.load(std::memory_order_relaxed) || (--countdown_ == 0 && is_overdue());
  }

  /// Lowers it for a new call, which may last until `deadline`.
  void reset(Clock::time_point deadline = Clock::time_point::max());
  void raise() { raised_ = true; }

  /// A limit on the elements that one call may emit.
  class Quota {
   public:
    virtual ~Quota() = default;
    virtual std::size_t left() const = 0;
  };

  /// While there is a quota, the signal is also raised once that is spent.
  void set_quota(const Quota* quota) {
    quota_ = quota;
    countdown_ = 1;
  }
  bool is_spent() const { return quota_ != nullptr && quota_->left() == 0; }

 private:
  bool is_overdue();

  const std::atomic<bool>& interrupted_;
  const stage::MonotonicClock& clock_;
  bool raised_ = false;
  std::uint32_t countdown_ = 1;
  std::uint32_t stride_ = 1;
  const Quota* quota_ = nullptr;
  Clock::time_point last_check_;
  Clock::time_point deadline_ = Clock::time_point::max();
};

}  // namespace millrace

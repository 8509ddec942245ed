#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "engine/schedule/job_clock.h"
#include "millrace/base/mutex.h"

namespace millrace::engine {

/// What one thread sleeps on. A notification is kept until the thread takes it, so none is lost. Thread-safe.
class alignas(64) WakeSignal {
 public:
  void notify();

  /// Sleeps until a notification, which it takes, or until the deadline by the system's clock.
  void wait_until(SteadyTime deadline);

  /// Takes a notification without waiting, and returns whether there was one.
  bool take();

 private:
  detail::Mutex mutex_;
  std::condition_variable notified_;
  bool is_notified_ MILLRACE_GUARDED_BY(mutex_) = false;
};

/// Notifies its signals as it is destroyed. It is declared before a lock is taken, so that the system calls come after
/// the lock's release.
class Wakeups {
 public:
  Wakeups() = default;
  Wakeups(const Wakeups&) = delete;
  Wakeups& operator=(const Wakeups&) = delete;
  ~Wakeups();

  void add(WakeSignal& signal);

 private:
  WakeSignal* first_ = nullptr;  // There is seldom a second, so the usual case allocates nothing.
  std::vector<WakeSignal*> others_;
};

/// The workers that have nothing to do.
///
/// One worker is woken at a time. If it finds more work than it takes, it wakes the next. The one that parked last is
/// woken first, so a job with little to do keeps to a few warm threads. Only one parked worker sleeps with a deadline.
class WorkerParking {
 public:
  /// Each worker starts awake.
  explicit WorkerParking(std::vector<WakeSignal>& signals) : signals_(signals), states_(signals.size()) {}

  /// Returns when the worker must come back even if nobody wakes it.
  SteadyTime park(std::size_t worker, SteadyTime next_deadline);

  /// Notes that a worker is back, whether it was woken or its deadline has come.
  void arrive(std::size_t worker);

  /// Does nothing unless the worker is parked.
  void wake(std::size_t worker, Wakeups& wakeups);
  void wake_all(Wakeups& wakeups);

  /// Makes sure that some worker is on its way, unless all are busy.
  void wake_one(Wakeups& wakeups);

  /// Whether a parked worker will be back by then.
  bool covers(SteadyTime deadline) const { return alarm_at_ <= deadline; }

  std::size_t awake() const { return states_.size() - parked_.size(); }

 private:
  enum class State : std::uint8_t { kAwake, kParked, kWoken };

  void leave(std::size_t worker);

  std::vector<WakeSignal>& signals_;
  std::vector<State> states_;
  std::vector<std::size_t> parked_;  // In the order in which they parked.
  std::size_t woken_ = 0;            // How many have been woken and have yet to arrive.
  std::optional<std::size_t> alarm_worker_;
  SteadyTime alarm_at_ = kNever;
};

}  // namespace millrace::engine

#pragma once

#include <atomic>
#include <chrono>
#include <string>

#include "millrace/base/mutex.h"
#include "millrace/base/time.h"

namespace millrace {

/// The system's clock as it is, which an operator or a time service may step in either direction. It is for talking to
/// other machines. Timestamps, timers and durations use `wall_time`.
Timestamp system_time();

/// A clock that tells the time of day, and never steps. It advances with the steady clock, and runs a sixteenth faster
/// or slower for as long as it differs from the system's. So a duration measured on it is nearly right whatever happens
/// to the system's clock, and no window is skipped or repeated.
///
/// It is thread-safe, and takes a lock only when the millisecond changes, so any number of threads may read it often.
class SmoothClock {
 public:
  /// It starts at `wall_time`, which is the process's own clock of this kind.
  SmoothClock() : SmoothClock(wall_time()) {}
  explicit SmoothClock(std::chrono::sys_time<std::chrono::nanoseconds> start);

  Timestamp now();

  /// Moves the clock forward to a time that an earlier run reached, in case the system's clock was set back since.
  void raise_to(Timestamp time);

 private:
  void advance() MILLRACE_REQUIRES(mutex_);

  // Any thread may read these two, but they change only under the mutex.
  std::atomic<Timestamp> time_;
  std::atomic<std::chrono::nanoseconds> next_tick_at_{};  ///< `time_` is right until `time_since_boot` reaches this.

  detail::Mutex mutex_;

  /// The part of a millisecond that follows `time_`. It is apart, since a timestamp's range does not fit in
  /// nanoseconds.
  std::chrono::nanoseconds fraction_ MILLRACE_GUARDED_BY(mutex_);
  std::chrono::nanoseconds advanced_at_ MILLRACE_GUARDED_BY(mutex_);  ///< It counts from the machine's start.
};

namespace detail {

/// A steady clock that all of a machine's processes share, and that goes on while the machine is suspended.
std::chrono::nanoseconds time_since_boot();

/// Identifies this boot of this machine. It is empty if the system does not say.
const std::string& boot_id();

}  // namespace detail
}  // namespace millrace

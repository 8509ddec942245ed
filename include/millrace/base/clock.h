#pragma once

#include <chrono>
#include <mutex>
#include <string>

#include "millrace/base/time.h"

namespace millrace {

/// The system's clock as it is, which an operator or a time service may step in either direction. It is for talking to
/// other machines. Timestamps, timers and durations use `wall_time`.
Timestamp system_time();

/// A clock that tells the time of day, and never steps. It advances with the steady clock, and runs a sixteenth faster
/// or slower for as long as it differs from the system's. So a duration measured on it is nearly right whatever happens
/// to the system's clock, and no window is skipped or repeated. Thread-safe.
class SmoothClock {
 public:
  /// It starts at `wall_time`, which is the process's own clock of this kind.
  SmoothClock() : SmoothClock(wall_time()) {}
  explicit SmoothClock(std::chrono::sys_time<std::chrono::nanoseconds> start);

  Timestamp now();

  /// For a time that an earlier run is known to have reached, in case the system's clock was set back since.
  void raise_to(Timestamp time);

 private:
  std::mutex mutex_;  // Guards the rest.
  // The time is in two parts, since a timestamp's range does not fit in nanoseconds.
  Timestamp time_;
  std::chrono::nanoseconds fraction_;
  std::chrono::nanoseconds read_at_;  // Since the machine started.
};

namespace detail {

/// A steady clock that all of a machine's processes share, and that goes on while the machine is suspended.
std::chrono::nanoseconds time_since_boot();

/// It differs between machines, and each time that one starts. It is empty if the system does not say.
const std::string& boot_id();

}  // namespace detail
}  // namespace millrace

#pragma once

#include <chrono>

#include "millrace/base/clock.h"
#include "millrace/stage/monotonic_clock.h"

namespace millrace::engine {

using SteadyTime = std::chrono::steady_clock::time_point;
using SteadyDuration = std::chrono::steady_clock::duration;

/// A deadline that never comes.
inline constexpr SteadyTime kNever = SteadyTime::max();

/// All that the engine knows of time. A simulation replaces it, so that a run depends on its seed alone. Thread-safe.
class JobClock : public stage::MonotonicClock {
 public:
  /// The time of day that timers and triggers go by.
  virtual Timestamp processing_time() { return time_of_day_.now(); }

  /// For a time that an earlier run is known to have reached.
  virtual void raise_processing_time(Timestamp time) { time_of_day_.raise_to(time); }

 private:
  SmoothClock time_of_day_;
};

}  // namespace millrace::engine

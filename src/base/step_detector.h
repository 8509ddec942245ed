#pragma once

#include <string>

#include "millrace/base/time.h"

namespace millrace::detail {

/// Tells a step of the system's clock between two runs of a job from a pause, by a clock that nobody can set. A source
/// keeps one in its cursor, so checkpoints hold these fields. On another machine, or after a reboot, it cannot tell.
struct StepDetector {
  /// How much further forward the time of day has moved since the last call than the machine has run. It is zero unless
  /// that is more than a `SmoothClock` could have gained.
  Duration step_before(Timestamp now);

  std::string boot{};
  Duration since_boot{};
  Timestamp time{};
};

}  // namespace millrace::detail

#include "base/step_detector.h"

#include <utility>

#include "millrace/base/clock.h"

namespace millrace::detail {

Duration StepDetector::step_before(Timestamp now) {
  constexpr Duration kLeastStep = std::chrono::seconds(5);
  const Duration running = std::chrono::floor<Duration>(time_since_boot());
  const Duration pause = running - since_boot;
  const Duration step = now - time - pause;
  since_boot = running;
  time = now;
  if (boot != boot_id()) {
    boot = boot_id();
    return {};
  }
  return !boot.empty() && step > kLeastStep + pause / 8 ? step : Duration(0);
}

}  // namespace millrace::detail

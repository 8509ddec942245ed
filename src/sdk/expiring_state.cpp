#include "millrace/sdk/expiring_state.h"

#include <fmt/format.h>

#include <stdexcept>

namespace millrace::detail {

Expiry::Expiry(const std::string& name, Duration time_to_live, TimeDomain domain)
    : timer_(name + " (expiry)", domain),
      cursor_(StateDeclaration::cursor()),
      time_to_live_(std::min(time_to_live, kMaxTimestamp - kMinTimestamp)),
      domain_(domain) {
  if (time_to_live <= Duration(0))
    throw std::invalid_argument(fmt::format("the time to live of \"{}\" must be positive", name));
  StateDeclaration::cursor().expiring.push_back(this);
}

Timestamp Expiry::oldest_alive() const {
  const Timestamp now = domain_ == TimeDomain::kEventTime ? cursor_.event_time : timer_.now();
  return now - time_to_live_ + Duration(1);
}

/// No call sees what has expired, so the timer only frees memory. It is late on purpose, so that one wake frees many
/// entries, and it holds no watermark.
void Expiry::wake_for(Timestamp time) const {
  if (time == kNoTime) return timer_.clear();
  timer_.set(time + time_to_live_ + (time_to_live_ / 8), kMaxTimestamp);
}

}  // namespace millrace::detail

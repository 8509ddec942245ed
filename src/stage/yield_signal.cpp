#include "millrace/stage/yield_signal.h"

#include <algorithm>

namespace millrace {

void YieldSignal::reset(Clock::time_point deadline) {
  raised_ = false;
  countdown_ = stride_ = 1;
  last_check_ = clock_.now();
  deadline_ = deadline;
}

// The clock is read the less often, the faster the questions come.
bool YieldSignal::is_overdue() {
  constexpr std::chrono::microseconds kPrecision{100};
  constexpr std::uint32_t kLongestStride = 512;
  const Clock::time_point now = clock_.now();
  stride_ = now - last_check_ < kPrecision ? std::min(2 * stride_, kLongestStride) : std::max(stride_ / 4, 1U);
  countdown_ = stride_;
  last_check_ = now;
  if (quota_ != nullptr) countdown_ = static_cast<std::uint32_t>(std::clamp<std::size_t>(quota_->left(), 1, stride_));
  raised_ = now >= deadline_ || is_spent();
  return raised_;
}

}  // namespace millrace

#include "beam/harness/read_cursor.h"

#include <algorithm>
#include <cmath>

namespace millrace::harness {

void ReadCursor::reset() {
  const detail::Lock lock(mutex_);
  index_ = -1;
  stop_ = INT64_MAX;
  is_divisible_ = false;
}

bool ReadCursor::claim_next(bool is_divisible) {
  const detail::Lock lock(mutex_);
  if (index_ + 1 >= stop_) return false;
  ++index_;
  is_divisible_ = is_divisible;
  return true;
}

void ReadCursor::finish() {
  const detail::Lock lock(mutex_);
  ++index_;
  stop_ = index_;
  is_divisible_ = false;
}

std::int64_t ReadCursor::index() const {
  const detail::Lock lock(mutex_);
  return index_;
}

std::optional<ReadCursor::Split> ReadCursor::split(const fn_api::ProcessBundleSplitRequest::DesiredSplit& desired,
                                                   std::optional<double> fraction_done) {
  const double fraction = desired.fraction_of_remainder();
  if (std::isnan(fraction) || fraction < 0 || fraction >= 1) return std::nullopt;
  const auto& points = desired.allowed_split_points();
  const auto is_allowed = [&points](std::int64_t point) {
    return points.empty() || std::ranges::count(points, point) != 0;
  };

  const detail::Lock lock(mutex_);
  // Work is measured in elements here. The runner's estimate may be too low.
  const std::int64_t total = std::min(std::max(desired.estimated_input_elements(), index_ + 1), stop_);
  const double done = index_ < 0 ? 1 : fraction_done.value_or(0.5);
  const double kept = fraction * std::max(static_cast<double>(total) - static_cast<double>(index_) - done, 0.0);
  if (fraction_done && is_divisible_ && kept < 1 - done && is_allowed(index_) && is_allowed(index_ + 1)) {
    const bool gives_up_elements = stop_ > index_ + 1;
    stop_ = index_ + 1;
    return Split{stop_, gives_up_elements, kept / (1 - done)};
  }

  // The element in hand is always kept, and so is the first, or a bundle could do nothing.
  const std::int64_t least = std::max<std::int64_t>(index_, 0) + 1;
  const std::int64_t wanted = std::max<std::int64_t>(least, index_ + std::llround(done + kept));
  std::optional<std::int64_t> stop;
  if (points.empty()) stop = wanted;
  for (const std::int64_t point : points) {
    if (point >= least && (!stop || std::abs(point - wanted) < std::abs(*stop - wanted))) stop = point;
  }
  if (!stop || *stop >= total) return std::nullopt;
  stop_ = *stop;
  return Split{stop_, true};
}

}  // namespace millrace::harness

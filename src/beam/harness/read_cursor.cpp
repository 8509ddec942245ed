#include "beam/harness/read_cursor.h"

#include <algorithm>
#include <cmath>

namespace millrace::harness {

void ReadCursor::reset() {
  const detail::Lock lock(mutex_);
  index_ = -1;
  stop_ = INT64_MAX;
}

bool ReadCursor::claim_next() {
  const detail::Lock lock(mutex_);
  if (index_ + 1 >= stop_) return false;
  ++index_;
  return true;
}

void ReadCursor::finish() {
  const detail::Lock lock(mutex_);
  ++index_;
  stop_ = index_;
}

std::int64_t ReadCursor::index() const {
  const detail::Lock lock(mutex_);
  return index_;
}

std::optional<std::int64_t> ReadCursor::split(const fn_api::ProcessBundleSplitRequest::DesiredSplit& desired) {
  const detail::Lock lock(mutex_);
  const std::int64_t total = std::min(desired.estimated_input_elements(), stop_);
  // The element in hand is always kept, and so is the first, or a bundle could do nothing.
  const std::int64_t least = std::max<std::int64_t>(index_, 0) + 1;
  const double kept = desired.fraction_of_remainder() * static_cast<double>(std::max<std::int64_t>(total - index_, 0));
  const std::int64_t wanted = std::max<std::int64_t>(least, index_ + std::llround(kept));

  std::optional<std::int64_t> stop;
  if (desired.allowed_split_points().empty()) stop = wanted;
  for (const std::int64_t point : desired.allowed_split_points()) {
    if (point >= least && (!stop || std::abs(point - wanted) < std::abs(*stop - wanted))) stop = point;
  }
  if (!stop || *stop >= total) return std::nullopt;
  stop_ = *stop;
  return stop;
}

}  // namespace millrace::harness

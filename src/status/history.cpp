#include "status/history.h"

#include <algorithm>
#include <utility>

namespace millrace::status {

void History::add(Timestamp at, runner::Seconds elapsed, double elements, const Levels& levels) {
  for (std::size_t level = 0; level < levels.size(); ++level)
    highest_[level] = std::max(highest_[level], levels[level]);
  const runner::Seconds length = elapsed - began_at_;
  if (length < interval_) return;
  const double rate = std::max(elements - elements_before_, 0.0) / length.count();
  points_.push_back({at, rate, std::exchange(highest_, {})});
  if (points_.size() > most_points_) points_.pop_front();
  began_at_ = elapsed;
  elements_before_ = elements;
}

}  // namespace millrace::status

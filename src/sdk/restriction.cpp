#include "millrace/sdk/restriction.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

namespace millrace {

std::vector<OffsetRange> OffsetRange::split(std::int64_t size) const {
  constexpr std::uint64_t kMostPieces = 16384;
  std::vector<OffsetRange> pieces;
  if (begin >= end) return pieces;
  // Unsigned, since a range may be longer than the largest position.
  const auto first = static_cast<std::uint64_t>(begin);
  const std::uint64_t length = static_cast<std::uint64_t>(end) - first;
  const std::uint64_t step =
      std::max(static_cast<std::uint64_t>(std::max<std::int64_t>(size, 1)), ((length - 1) / kMostPieces) + 1);
  for (std::uint64_t done = 0; done < length;) {
    const std::uint64_t next = done + std::min(step, length - done);
    pieces.push_back({static_cast<std::int64_t>(first + done), static_cast<std::int64_t>(first + next)});
    done = next;
  }
  return pieces;
}

std::optional<std::pair<OffsetRange, OffsetRange>> OffsetRange::cut(double fraction) const {
  const double kept = std::max(1.0, known_size() * fraction);
  if (kept >= known_size()) return std::nullopt;
  // Unsigned, since a range may be longer than the largest position.
  const auto middle = static_cast<std::int64_t>(static_cast<std::uint64_t>(begin) + static_cast<std::uint64_t>(kept));
  if (middle >= end) return std::nullopt;
  return std::pair(OffsetRange{begin, middle}, OffsetRange{middle, end});
}

bool OffsetTracker::claim_slowly(std::int64_t position) {
  if (position >= range_.end) {
    mark_done();
    return false;
  }
  if (position < next_) {
    throw std::logic_error(
        fmt::format("try_claim({}) goes backwards: the next position is {}; start from "
                    "tracker.restriction().begin",
                    position, next_));
  }
  // Each call gets one claim, so that work goes on however often the runner asks it to yield.
  const bool is_first = next_ == range_.begin;
  next_ = is_first ? position + 1 : position;
  if (!is_first) checkpoint();
  return is_first;
}

void OffsetTracker::checkpoint() {
  if (next_ >= range_.end) return;
  residual_ = {next_, range_.end};
  range_.end = next_;
}

std::optional<OffsetRange> OffsetTracker::finish() const {
  if (next_ >= range_.end) return residual_;
  throw std::logic_error(
      fmt::format("process returned with positions {} to {} unclaimed; go on until try_claim fails, "
                  "call mark_done(), or return Continuation::resume()",
                  next_, range_.end));
}

}  // namespace millrace

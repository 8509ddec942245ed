#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "state/limits.h"

namespace millrace::state {

/// An allowance of work, by which a snapshot, an eviction or a merge is cut into short tasks. It counts work rather
/// than time, so that a simulated job replays exactly. A unit is the cost of writing one byte, a nanosecond or two.
class Slice {
 public:
  /// The cost of finding, encoding or freeing one small key, apart from its bytes.
  static constexpr std::size_t kRecordCost = 128;

  explicit Slice(std::size_t units) : left_(std::max<std::size_t>(units, 1)) {}

  /// About half a millisecond. Less would leave the runs in pieces that cost more to keep than to write.
  static Slice of(const SpillLimits& limits) { return Slice(limits.slice_units); }

  /// Spilling gets longer slices, since the job is over its budget meanwhile.
  static Slice for_spilling(const SpillLimits& limits) { return Slice(4 * limits.slice_units); }

  static Slice unlimited() { return Slice(SIZE_MAX); }

  bool is_spent() const { return left_ == 0; }
  void spend(std::size_t units) { left_ -= std::min(units, left_); }
  void spend_on_record(std::size_t bytes) { spend(kRecordCost + bytes); }

  /// Pays for as many of `wanted` items as it can, and returns how many. Unless it is spent, that is at least one.
  std::size_t take(std::size_t wanted, std::size_t cost_of_each) {
    const std::size_t count = is_spent() ? 0 : std::min(wanted, std::max<std::size_t>(left_ / cost_of_each, 1));
    spend(count * cost_of_each);
    return count;
  }

 private:
  std::size_t left_;
};

}  // namespace millrace::state

#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "state/key_bytes.h"
#include "state/limits.h"
#include "state/run_set.h"

namespace millrace::state {

/// Keys to look at by certain times. One that is no longer needed stays until its time, and the key then ignores it.
class WakeQueue {
 public:
  struct Wake {
    Timestamp time;
    std::uint32_t hash;
    std::uint32_t key_group;
    KeyBytes key;
  };

  void push(Wake wake);

  /// No wake is earlier than this; `kNoTime` if it is empty.
  Timestamp earliest() const;

  /// Some wake whose time is before `limit`, if there is one.
  std::optional<Wake> pop_before(Timestamp limit, const SpillLimits& limits);

  std::size_t bytes() const { return bytes_; }
  void spill(const SpillLimits& limits, SpillWriter& file);

 private:
  /// The wakes of one span of time. Mostly the whole span is due at once, and they never need an order.
  struct Bucket {
    std::vector<Wake> wakes{};
    Timestamp earliest = kNoTime;
    bool is_heap = false;
  };

  Timestamp earliest_in_memory() const { return buckets_.empty() ? kNoTime : buckets_.begin()->second.earliest; }
  void order_first_bucket(Timestamp limit);
  void load_before(Timestamp limit, const SpillLimits& limits);

  std::map<Timestamp, Bucket> buckets_;  // By their ends. None is empty.
  std::size_t bytes_ = 0;
  RunSet spilled_;  // A record's window ends at its time, and its count is the key group.
};

}  // namespace millrace::state

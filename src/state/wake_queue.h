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

/// Holds the keys to look at by certain times. One that is no longer needed stays until its time, and the key then
/// ignores it.
class WakeQueue {
 public:
  struct Wake {
    Timestamp time;
    std::uint32_t hash;
    std::uint32_t key_group;
    KeyBytes key;
  };

  explicit WakeQueue(const SpillLimits& limits);

  void push(Wake wake);

  /// No wake is earlier than this. It is `kNoTime` if the queue is empty.
  Timestamp earliest() const;

  /// Removes some wake whose time is before `limit`, if there is one.
  std::optional<Wake> pop_before(Timestamp limit);

  std::size_t bytes() const { return bytes_; }

  /// Writes as many of the latest wakes as `slice` allows to a run.
  void spill(Slice& slice, SpillWriter& file);
  RunStack& runs() { return spilled_; }
  const RunStack& runs() const { return spilled_; }

 private:
  /// The wakes of one span of time. Mostly the whole span is due at once, and they never need an order.
  struct Bucket {
    std::vector<Wake> wakes{};
    Timestamp earliest = kNoTime;  ///< Unless the wakes are a heap, this is only a lower bound.
    bool is_heap = false;
  };

  Timestamp earliest_in_memory() const { return buckets_.empty() ? kNoTime : buckets_.begin()->second.earliest; }
  void order_first_bucket(Timestamp limit);
  void load_before(Timestamp limit);
  std::vector<Wake> take_latest(Slice& slice);

  std::map<Timestamp, Bucket> buckets_;  // The keys are the spans' ends. No bucket is empty.
  std::size_t bytes_ = 0;
  std::size_t wakes_per_load_;
  RunSet spilled_;
};

}  // namespace millrace::state

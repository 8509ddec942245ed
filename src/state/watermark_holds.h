#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>

#include "millrace/base/time.h"
#include "state/slice.h"

namespace millrace::state {

/// Counts the keys that hold the watermark at each time. A snapshot reads the counts in slices, and one that changes
/// before the snapshot has reached it is copied first.
class WatermarkHolds {
 public:
  using Save = std::function<void(Timestamp time, std::int64_t count)>;

  /// `change` may be negative.
  void add(Timestamp time, std::int64_t change);

  /// Returns `kMaxTimestamp` if nothing holds the watermark.
  Timestamp earliest() const { return counts_.empty() ? kMaxTimestamp : counts_.begin()->first; }
  std::size_t bytes() const;

  void begin_snapshot() { unsaved_from_ = counts_.empty() ? kNoTime : counts_.begin()->first; }

  /// Saves counts as they were when the snapshot began, and returns whether all have been.
  bool write_snapshot(Slice& slice, const Save& save);

 private:
  std::map<Timestamp, std::int64_t> counts_;
  std::map<Timestamp, std::int64_t> former_counts_;
  Timestamp unsaved_from_ = kNoTime;  // It is `kNoTime` outside a snapshot.
};

}  // namespace millrace::state

#pragma once

#include <cstddef>
#include <vector>

#include "engine/lanes/lane.h"
#include "engine/schedule/lane_mask.h"
#include "engine/schedule/stage_queues.h"

namespace millrace::engine {

/// The status that each of a stage's lanes last reported, kept so that questions about all of them are quick.
class LaneTable {
 public:
  /// A stage without state has no lanes here.
  explicit LaneTable(std::size_t lanes);

  void record(std::size_t lane, const LaneStatus& status);

  /// The earliest of each time over all lanes.
  const stage::Schedule& earliest() const;

  /// The lanes that have something to fire, each by the watermark that its own queue has reached.
  LaneMask due(const StageQueues& queues, Timestamp received, Timestamp now) const;

  const LaneMask& full() const { return full_; }
  const LaneMask& snapshotting() const { return snapshotting_; }
  const LaneMask& wanting_compaction() const { return wanting_compaction_; }

  const std::vector<std::size_t>& bytes_by_lane() const { return bytes_; }
  std::size_t bytes() const { return total_bytes_; }
  std::size_t pinned_bytes() const { return total_pinned_bytes_; }

 private:
  std::vector<stage::Schedule> schedules_;
  std::vector<std::size_t> bytes_;
  std::vector<std::size_t> pinned_bytes_;
  std::size_t total_bytes_ = 0;
  std::size_t total_pinned_bytes_ = 0;
  LaneMask with_ready_output_;
  LaneMask full_;
  LaneMask snapshotting_;
  LaneMask wanting_compaction_;

  // It is found again only when it is asked for, after a lane that was the earliest has moved on.
  mutable stage::Schedule earliest_;
  mutable bool is_earliest_stale_ = false;
};

}  // namespace millrace::engine

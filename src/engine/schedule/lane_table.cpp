#include "engine/schedule/lane_table.h"

#include <utility>

namespace millrace::engine {

LaneTable::LaneTable(std::size_t lanes) : schedules_(lanes), bytes_(lanes), pinned_bytes_(lanes) {}

void LaneTable::record(std::size_t lane, const LaneStatus& status) {
  const stage::Schedule before = std::exchange(schedules_[lane], status.schedule);
  for (const auto time : {&stage::Schedule::event_time, &stage::Schedule::processing_time, &stage::Schedule::hold})
    is_earliest_stale_ |= before.*time == earliest_.*time && status.schedule.*time > before.*time;
  earliest_.include(status.schedule);

  total_bytes_ = total_bytes_ + status.bytes - std::exchange(bytes_[lane], status.bytes);
  total_pinned_bytes_ =
      total_pinned_bytes_ + status.pinned_bytes - std::exchange(pinned_bytes_[lane], status.pinned_bytes);
  with_ready_output_.set(lane, status.has_ready_output);
  full_.set(lane, status.is_full);
  snapshotting_.set(lane, status.is_snapshotting);
  wanting_compaction_.set(lane, status.wants_compaction);
}

const stage::Schedule& LaneTable::earliest() const {
  if (std::exchange(is_earliest_stale_, false)) {
    stage::Schedule earliest;
    for (const stage::Schedule& schedule : schedules_) earliest.include(schedule);
    earliest_ = earliest;
  }
  return earliest_;
}

LaneMask LaneTable::due(const StageQueues& queues, Timestamp received, Timestamp now) const {
  LaneMask due = with_ready_output_;
  if (!earliest().is_due(received, now)) return due;
  const LaneMask occupied = queues.occupied();
  for (std::size_t lane = 0; lane < schedules_.size(); ++lane) {
    if (schedules_[lane].is_due(occupied.contains(lane) ? queues.head_watermark(lane) : received, now))
      due.insert(lane);
  }
  return due;
}

}  // namespace millrace::engine

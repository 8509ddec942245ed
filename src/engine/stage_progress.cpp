#include "engine/stage_progress.h"

#include <algorithm>

namespace millrace::engine {

StageProgress::StageProgress(const PlannedStage& plan, const Budget& budget, QueueTotals& totals)
    : has_state(plan.root == Root::kGrouping || plan.root == Root::kView), seats(budget.workers) {
  const std::size_t count = plan.root == Root::kGrouping ? budget.grouping_lanes : 1;
  const std::size_t capacity = budget.lane_queue_bytes * budget.grouping_lanes / count;
  for (std::size_t lane = 0; lane < count; ++lane) lanes.push_back({Queue(plan.producers.size(), totals), capacity});
  if (plan.root == Root::kSplittable) lanes.push_back({Queue(0, totals), capacity});
}

Timestamp StageProgress::input_watermark() const {
  Timestamp watermark = kMaxTimestamp;
  for (const Lane& lane : lanes) watermark = std::min(watermark, has_state ? lane.fired : lane.queue.watermark());
  for (const Seat& seat : seats) watermark = std::min(watermark, seat.task_hold.value_or(kMaxTimestamp));
  return watermark;
}

Timestamp StageProgress::output_watermark() const {
  Timestamp watermark = input_watermark();
  for (const Seat& seat : seats) watermark = std::min(watermark, seat.bundle_hold.value_or(kMaxTimestamp));
  return watermark;
}

bool StageProgress::has_finished() const {
  return output_watermark() == kMaxTimestamp && std::ranges::none_of(seats, &Seat::has_executor);
}

bool StageProgress::has_full_lane() const { return std::ranges::any_of(lanes, &Lane::is_full); }

}  // namespace millrace::engine

#include "engine/schedule/stage_progress.h"

#include <algorithm>

namespace millrace::engine {

StageProgress::StageProgress(const PlannedStage& planned, std::size_t ports, const Budget& budget, QueueTotals& totals)
    : plan(planned), seats(budget.workers) {
  std::size_t count = plan.is_keyed() ? budget.grouping_lanes : 1;
  // The first is for restored elements. One worker keeps order by itself.
  if (plan.keeps_order && budget.workers > 1) count += budget.grouping_lanes;
  const std::size_t capacity = budget.lane_queue_bytes * budget.grouping_lanes / count;
  for (std::size_t lane = 0; lane < count; ++lane) lanes.push_back({Queue(ports, totals), capacity});
  if (plan.root == Root::kSplittable) lanes.push_back({Queue(0, totals), capacity});
}

std::size_t StageProgress::lane_of(Origin origin) const {
  if (!plan.keeps_order || lanes.size() == 1 || origin == kRestoredOrigin) return 0;
  return 1 + (origin % (lanes.size() - 1));
}

void StageProgress::push_watermark(std::size_t port, Timestamp time) {
  for (LaneProgress& lane : lanes) {
    if (lane.queue.has_ports()) lane.queue.push(WatermarkMessage{port, time});
  }
}

void StageProgress::catch_up() {
  for (LaneProgress& lane : lanes) {
    if (lane.busy) continue;
    lane.queue.apply_control_messages();
    if (lane.queue.watermark() <= lane.status.schedule.event_time) lane.fired = lane.queue.watermark();
  }
  seen = std::max(seen, input_watermark());
}

Timestamp StageProgress::input_watermark() const {
  Timestamp watermark = parked.hold(draining);
  for (const LaneProgress& lane : lanes) {
    watermark = std::min(watermark,
                         plan.has_state() ? std::min(lane.fired, lane.status.schedule.hold) : lane.queue.watermark());
  }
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

bool StageProgress::is_full(const LaneProgress& lane, bool congested) const {
  constexpr std::chrono::milliseconds kLongestBacklog{100};
  if (lane.queue.rows() == 0 || lane.queue.awaits_checkpoint()) return false;
  if (congested && lane.queue.bytes() > lane.capacity_bytes) return true;
  if (!plan.streaming || !plan.emits_on_input() || plan.root == Root::kSplittable) return false;
  return !time_per_row || *time_per_row * lane.queue.rows() > kLongestBacklog;
}

bool StageProgress::has_full_lane(bool congested) const {
  return std::ranges::any_of(lanes, [&](const LaneProgress& lane) { return is_full(lane, congested); });
}

bool waits_for_others(const PlannedStage& stage, const std::deque<StageProgress>& stages) {
  return std::ranges::any_of(stage.awaited, [&stages](StageId other) { return !stages[other].complete; });
}

}  // namespace millrace::engine

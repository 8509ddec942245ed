#include "engine/execute/input_task.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "engine/schedule/policy.h"

namespace millrace::engine {
namespace {

constexpr std::size_t kAllRows = std::numeric_limits<std::size_t>::max();

}  // namespace

InputTask::InputTask(const WorkerContext& job, StageHost& host, Outcome& outcome)
    : job_(job),
      host_(host),
      outcome_(outcome),
      task_(outcome.task),
      plan_(job.spec.stage(task_.stage)),
      queues_(job.queues[task_.stage]),
      started_at_(job.clock.now()),
      most_rows_(job.spec.is_paced() && plan_.emits_on_input() ? queues_.cost().rows_per_turn() : kAllRows) {}

void InputTask::run() {
  const bool takes_restored = plan_.keeps_order && task_.lanes.contains(queues_.lane_of(kRestoredOrigin));
  if (takes_restored) queues_.set_restored_in_use(true);
  std::optional<QueuedBatch> input = std::exchange(task_.input, std::nullopt);
  if (!input) {
    visit_lanes();
  } else if (task_.kind == Task::Kind::kRestriction) {
    run_restriction(std::move(*input));
  } else {
    run_shared_queue(std::move(*input));
  }
  const SteadyTime ending_at = job_.clock.now();
  host_.end_task();
  if (takes_restored) queues_.set_restored_in_use(false);

  // The steps may have kept rows of either kind until the end, so its time counts towards both.
  const SteadyTime ended_at = job_.clock.now();
  if (rows_ != 0) queues_.cost().note(rows_, ended_at - started_at_ - firing_time_);
  if (host_.fired() != 0) queues_.firing_cost().note(host_.fired(), firing_time_ + (ended_at - ending_at));
}

void InputTask::run_restriction(QueuedBatch queued) {
  stage::Batch restrictions = queued.unpack(*plan_.queued_type);
  if (restrictions.size() > 1) {
    // The others go back in halves, so that taking them one by one does not move each of them every time.
    while (restrictions.size() > 1) {
      stage::Batch front = restrictions.take_front(restrictions.size() / 2);
      queues_.push_front_held(kRestrictionLane, queued.with_rows(std::exchange(restrictions, std::move(front))));
    }
    job_.scheduler.notify(task_.stage);
  }
  host_.set_origin(queued.origin);
  host_.run_restriction(restrictions, outcome_);
}

void InputTask::run_shared_queue(QueuedBatch first) {
  const std::size_t lane = task_.first_lane;
  std::optional<QueuedBatch> queued = std::move(first);
  while (queued) {
    stage::Batch batch = unpack(lane, *queued, std::min(most_rows_, fair_share(*queued)));
    const bool is_whole = batch.size() == queued->rows;
    if (!is_whole) job_.scheduler.notify(task_.stage);
    if (plan_.root == Root::kSplittable) {
      host_.run_shared_output(batch);
    } else {
      host_.input().deliver(batch);
    }
    if (is_whole) offer_spent(batch, *queued);
    // A share of a batch is one task's worth, and the next share should go by the time that this one took.
    queued = !is_whole || should_end() ? std::nullopt : queues_.take(lane, task_.hold);
  }
}

/// Shares shrink as the queue does, so that even a few slow elements are spread over all workers.
std::size_t InputTask::fair_share(const QueuedBatch& queued) const {
  const std::size_t workers = job_.spec.budget().workers;
  // A script's bundle stays whole, so that a test does not depend on the number of workers.
  if (workers == 1 || job_.spec.plan().is_scripted) return kAllRows;
  const std::size_t share = std::max<std::size_t>((queued.rows + queues_.rows(task_.first_lane)) / (2 * workers), 1);
  const std::optional<RowCost::Seconds> per_row = queues_.cost().time_for(1);
  return per_row ? std::max(share, static_cast<std::size_t>(kLeastTaskTime / *per_row)) : share;
}

void InputTask::visit_lanes() {
  const auto& lanes = job_.lanes.of(task_.stage);
  for (LaneMask left = task_.lanes; !left.empty() && (outcome_.lanes_visited == 0 || !should_end());) {
    const std::size_t index = left.next_from(task_.first_lane);
    left.erase(index);
    Lane* const lane = plan_.has_state() ? lanes[index].get() : nullptr;
    visit(index, lane);
    ++outcome_.lanes_visited;
    if (lane != nullptr) outcome_.statuses.emplace_back(index, lane->status());
  }
}

/// `lane` is null in a stage that only keeps order.
void InputTask::visit(std::size_t index, Lane* lane) {
  if (plan_.is_keyed()) host_.set_origin(index + 1);
  const bool may_fire = lane != nullptr && task_.due.contains(index);
  while ((may_fire && fire_if_due(index, *lane)) || take_in(index, lane)) {
    if (should_end()) break;
  }
}

bool InputTask::fire_if_due(std::size_t index, Lane& lane) {
  // Restored batches may come from several lanes of the last run, some of whose keys have seen a later watermark.
  if (plan_.is_keyed() && queues_.starts_with_restored(index)) return false;
  const Timestamp watermark = queues_.watermark(index);
  const LaneStatus status = lane.status();
  const Timestamp now = status.schedule.processing_time == kNoTime ? kMinTimestamp : host_.processing_time();
  const bool has_news = std::exchange(task_.has_news, false);
  if (!has_news && !status.has_ready_output && !status.schedule.is_due(watermark, now)) return false;

  const SteadyTime start = job_.clock.now();
  host_.set_lane_watermark(watermark);
  lane.fire(host_);
  firing_time_ += job_.clock.now() - start;
  return true;
}

bool InputTask::take_in(std::size_t index, Lane* lane) {
  if (lane != nullptr && lane->is_full()) return false;
  std::optional<QueuedBatch> queued = queues_.take(index);
  if (!queued) return false;
  // Restored elements go first, and more of them may have come from upstream since this task began.
  if (plan_.keeps_order && index != queues_.lane_of(kRestoredOrigin) && queues_.has_restored_work()) {
    queues_.push_front_held(index, std::move(*queued));
    return false;
  }
  if (plan_.has_ordered_output && !plan_.is_keyed()) host_.set_origin(queued->origin);
  stage::Batch batch = unpack(index, *queued, most_rows_);
  if (lane != nullptr) {
    host_.set_lane_watermark(queued->watermark);
    lane->absorb(batch, host_);
    return true;
  }
  const bool is_whole = batch.size() == queued->rows;
  host_.input().deliver(batch);
  if (is_whole) offer_spent(batch, *queued);
  return true;
}

/// Lets the producer fill the batch's values again, unless they came from disk.
void InputTask::offer_spent(stage::Batch& batch, const QueuedBatch& queued) const {
  if (queued.batch) job_.spare_values.offer(batch.values, queued.bytes);
}

stage::Batch InputTask::unpack(std::size_t lane, const QueuedBatch& queued, std::size_t most_rows) {
  stage::Batch batch = queued.unpack(*plan_.queued_type);
  if (batch.size() > most_rows) {
    stage::Batch front = batch.take_front(most_rows);
    queues_.push_front_held(lane, queued.with_rows(std::exchange(batch, std::move(front))));
  }
  rows_ += batch.size();
  host_.router().note_input(queued.source_epoch);
  return batch;
}

bool InputTask::should_end() {
  is_held_back_ = host_.router().take_held_back() || is_held_back_;
  return is_held_back_ || rows_ >= most_rows_ || job_.clock.now() - started_at_ >= task_.time_allowed;
}

}  // namespace millrace::engine

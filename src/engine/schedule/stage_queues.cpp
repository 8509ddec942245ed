#include "engine/schedule/stage_queues.h"

#include <algorithm>
#include <utility>

namespace millrace::engine {
namespace {

std::size_t count_lanes(const PlannedStage& plan, const Budget& budget) {
  if (plan.is_keyed()) return budget.grouping_lanes;
  if (plan.root == Root::kSplittable) return 2;
  // The first lane is for restored elements. One worker keeps order by itself.
  if (plan.keeps_order && budget.workers > 1) return std::min(1 + budget.grouping_lanes, kMostLanes);
  return 1;
}

/// A stage's lanes divide the room that a keyed stage has. A lane that has one worker at a time gains nothing from more
/// than a few batches, however many workers the job has, and its batches would only go cold.
std::size_t capacity_of_lane(const PlannedStage& plan, const Budget& budget) {
  constexpr std::size_t kMostForOneWorker = std::size_t{8} << 20U;
  const std::size_t all = budget.lane_queue_bytes * budget.grouping_lanes;
  return plan.has_shared_queue() ? all : std::min(all / count_lanes(plan, budget), kMostForOneWorker);
}

}  // namespace

StageQueues::StageQueues(const JobSpec& spec, StageId id, QueueTotals& totals)
    : spec_(spec),
      plan_(spec.stage(id)),
      totals_(totals),
      lane_capacity_bytes_(capacity_of_lane(plan_, spec.budget())),
      has_stable_input_(plan_.publishes && spec.takes_checkpoints()),
      completes_output_(spec.head_of(id).traits().completes_output),
      lanes_(count_lanes(plan_, spec.budget())),
      head_watermarks_(lanes_.size()) {
  const std::size_t throttle = spec.budget().throttle_bytes;
  capacity_bytes_ =
      lanes_.size() == 1 && !plan_.has_shared_queue() ? std::min(throttle, 2 * lane_capacity_bytes_) : throttle;
}

std::size_t StageQueues::lane_of(Origin origin) const {
  if (!plan_.keeps_order || lanes_.size() == 1 || origin == kRestoredOrigin) return 0;
  return 1 + (origin % (lanes_.size() - 1));
}

StageQueues::Pushed StageQueues::push(std::size_t index, QueuedBatch batch) {
  if (has_stable_input_) {
    batch.checkpoint = totals_.next_checkpoint;
    newest_checkpoint_ = batch.checkpoint;
  }
  LaneQueue& lane = lanes_[index];
  const detail::Lock lock(lane.mutex);
  // It is read under the lock, so that the watermarks of a lane's batches never fall.
  batch.watermark = watermark_;
  return append(index, lane, std::move(batch));
}

StageQueues::Pushed StageQueues::push_back_held(std::size_t index, QueuedBatch batch) {
  LaneQueue& lane = lanes_[index];
  const detail::Lock lock(lane.mutex);
  // The first batch's watermark stands for the whole lane's, so none may be later than one behind it.
  for (auto each = lane.batches.rbegin(); each != lane.batches.rend() && each->watermark > batch.watermark; ++each)
    each->watermark = batch.watermark;
  return append(index, lane, std::move(batch));
}

void StageQueues::push_front_held(std::size_t index, QueuedBatch batch) {
  LaneQueue& lane = lanes_[index];
  const detail::Lock lock(lane.mutex);
  if (!lane.batches.empty()) batch.watermark = std::min(batch.watermark, lane.batches.front().watermark);
  count_in(lane, batch);
  lane.batches.push_front(std::move(batch));
  summarise(index, lane);
}

StageQueues::Pushed StageQueues::append(std::size_t index, LaneQueue& lane, QueuedBatch batch) {
  count_in(lane, batch);
  if (!lane.batches.empty() && can_join(lane.batches.back(), batch)) {
    QueuedBatch& last = lane.batches.back();
    last.batch->values.append_moved(batch.batch->values, 0, batch.rows);
    last.batch->stamps.append(batch.batch->stamps, 0, batch.rows);
    last.rows += batch.rows;
    last.bytes += batch.bytes;
    last.source_epoch = std::min(last.source_epoch, batch.source_epoch);
  } else {
    lane.batches.push_back(std::move(batch));
  }
  summarise(index, lane);

  const bool is_restriction = plan_.root == Root::kSplittable && index == kRestrictionLane;
  const bool is_worth_a_task = is_restriction || cost_.time_for(lane.rows).value_or(kLeastTaskTime) >= kLeastTaskTime;
  const bool is_news = is_worth_a_task && !lane.was_worth_a_task;
  lane.was_worth_a_task |= is_worth_a_task;
  return {.is_worth_a_task = is_news, .is_full = is_full(index)};
}

/// A stream deals each of its batches to many lanes. Where a lane is behind, the crumbs are put together again.
bool StageQueues::can_join(const QueuedBatch& last, const QueuedBatch& added) const {
  constexpr std::size_t kMostCopied = 64;
  return plan_.is_keyed() && added.rows <= kMostCopied && last.rows + added.rows <= spec_.budget().stage.batch_rows &&
         last.batch && added.batch && !last.stored.allocation && last.is_savable && added.is_savable &&
         last.watermark == added.watermark && last.checkpoint == added.checkpoint;
}

std::optional<QueuedBatch> StageQueues::take(std::size_t index, Timestamp held) {
  LaneQueue& lane = lanes_[index];
  const detail::Lock lock(lane.mutex);
  if (lane.batches.empty()) return std::nullopt;
  if (lane.batches.front().checkpoint > totals_.durable_checkpoint || lane.batches.front().watermark < held)
    return std::nullopt;
  QueuedBatch batch = std::move(lane.batches.front());
  lane.batches.pop_front();
  count_out(lane, batch);
  summarise(index, lane);
  return batch;
}

Timestamp StageQueues::watermark(std::size_t index) {
  LaneQueue& lane = lanes_[index];
  const detail::Lock lock(lane.mutex);
  return lane.batches.empty() ? watermark_.load() : lane.batches.front().watermark;
}

bool StageQueues::starts_with_restored(std::size_t index) {
  LaneQueue& lane = lanes_[index];
  const detail::Lock lock(lane.mutex);
  return !lane.batches.empty() && lane.batches.front().origin == kRestoredOrigin;
}

void StageQueues::for_each(const std::function<void(std::size_t, QueuedBatch&)>& visit) {
  occupied().for_each([&](std::size_t index) {
    LaneQueue& lane = lanes_[index];
    const detail::Lock lock(lane.mutex);
    for (QueuedBatch& batch : lane.batches) visit(index, batch);
  });
}

void StageQueues::clear() {
  occupied().for_each([this](std::size_t index) {
    LaneQueue& lane = lanes_[index];
    const detail::Lock lock(lane.mutex);
    for (const QueuedBatch& batch : lane.batches) count_out(lane, batch);
    lane.batches.clear();
    summarise(index, lane);
  });
}

void StageQueues::release_stable_input() {
  // Every lane is locked, since a push that read the earlier checkpoint's number may not have reached the summary yet.
  for (std::size_t index = 0; index < lanes_.size(); ++index) {
    LaneQueue& lane = lanes_[index];
    const detail::Lock lock(lane.mutex);
    summarise(index, lane);
  }
}

void StageQueues::count_in(LaneQueue& lane, const QueuedBatch& batch) {
  lane.rows.store(lane.rows + batch.rows, std::memory_order_release);
  lane.bytes.store(lane.bytes + batch.bytes, std::memory_order_release);
  rows_ += batch.rows;
  bytes_ += batch.bytes;
  if (batch.batch) totals_.bytes_in_memory += batch.bytes;
  if (!batch.is_savable) ++unsavable_;
}

void StageQueues::count_out(LaneQueue& lane, const QueuedBatch& batch) {
  lane.rows.store(lane.rows - batch.rows, std::memory_order_release);
  lane.bytes.store(lane.bytes - batch.bytes, std::memory_order_release);
  rows_ -= batch.rows;
  bytes_ -= batch.bytes;
  if (batch.batch) totals_.bytes_in_memory -= batch.bytes;
  if (!batch.is_savable) --unsavable_;
}

/// The watermark is stored before the lane is marked, so whoever sees the mark sees a watermark that holds.
void StageQueues::summarise(std::size_t index, LaneQueue& lane) {
  const bool is_occupied = !lane.batches.empty();
  if (is_occupied) head_watermarks_[index].store(lane.batches.front().watermark, std::memory_order_release);
  lane.was_worth_a_task &= is_occupied;
  lane.length.store(lane.batches.size(), std::memory_order_release);
  occupied_.set(index, is_occupied);
  slow_.set(index, is_occupied && takes_too_long(lane.rows));
  ready_.set(index, is_occupied && lane.batches.front().checkpoint <= totals_.durable_checkpoint);
}

Timestamp StageQueues::hold() const {
  Timestamp earliest = kMaxTimestamp;
  occupied().for_each([&](std::size_t lane) { earliest = std::min(earliest, head_watermark(lane)); });
  return earliest;
}

bool StageQueues::has_input_for_next_checkpoint() const {
  return has_stable_input_ && newest_checkpoint_ == totals_.next_checkpoint;
}

bool StageQueues::should_store(std::size_t lane) const {
  return lanes_[lane].bytes > lane_capacity_bytes_ && totals_.bytes_in_memory > spec_.budget().queue_memory_bytes;
}

bool StageQueues::is_oversized(std::size_t lane) const {
  return lanes_[lane].bytes > lane_capacity_bytes_ && ready().contains(lane);
}

bool StageQueues::takes_too_long(std::size_t rows) const {
  if (!plan_.streaming || !plan_.emits_on_input() || plan_.root == Root::kSplittable) return false;
  // Calls take their time outside the workers, where it is not measured. A few batches keep them supplied.
  if (plan_.root == Root::kAsync) return rows > 4 * spec_.budget().stage.batch_rows;
  const std::size_t sharers = plan_.has_shared_queue() ? spec_.budget().workers : 1;
  const std::optional<RowCost::Seconds> time = cost_.time_for(rows);
  return !time || *time > kLongestBacklog * sharers;
}

/// The step can work on one interval's input while the next waits for its checkpoint. More would only make checkpoints
/// larger, and a crash repeat more.
bool StageQueues::has_too_much_stable_input() const {
  constexpr std::size_t kMostBytes = std::size_t{64} << 20U;
  constexpr std::size_t kMostUntimedRows = 16384;
  if (!plan_.streaming) return false;
  if (bytes_ > kMostBytes) return true;
  if (completes_output_) return false;
  const std::optional<RowCost::Seconds> time = cost_.time_for(rows_);
  return time ? *time > std::max(spec_.options().checkpoint_interval, kLongestBacklog) : rows_ > kMostUntimedRows;
}

bool StageQueues::is_full(std::size_t lane) const {
  if (has_stable_input_) return is_full();
  return is_oversized(lane) || (rows(lane) != 0 && takes_too_long(rows(lane)));
}

bool StageQueues::is_full() const {
  if (rows_ == 0) return false;
  if (has_stable_input_) {
    // A checkpoint waits for a step that completes output, so what has been released to it must stay short.
    if (has_too_much_stable_input()) return true;
    if (!completes_output_ || ready().empty()) return false;
  }
  return bytes_ > capacity_bytes_ || !(slow_.load() & ready()).empty();
}

}  // namespace millrace::engine

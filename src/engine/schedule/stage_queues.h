#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <optional>
#include <vector>

#include "engine/lanes/queued_batch.h"
#include "engine/plan/job_spec.h"
#include "engine/schedule/lane_mask.h"
#include "engine/schedule/row_cost.h"
#include "millrace/base/mutex.h"

namespace millrace::engine {

/// A splittable stage has two lanes. By the second, a source's output reaches workers that have no restriction to run.
inline constexpr std::size_t kRestrictionLane = 0;
inline constexpr std::size_t kSharedOutputLane = 1;

/// What all of a job's queues share.
struct QueueTotals {
  alignas(64) std::atomic<std::size_t> bytes_in_memory = 0;
  alignas(64) std::atomic<std::uint64_t> next_checkpoint = 0;  ///< It is 0 in a job that takes none.
  std::atomic<std::uint64_t> durable_checkpoint = 0;
};

/// The input of one stage: a queue of batches for each lane. Thread-safe.
///
/// Each lane has a lock of its own, so batches move without the scheduler's. The scheduler reads only a summary, which
/// takes no lock. The summary cannot mislead it, since a worker holds the watermark for whatever it pushes or takes
/// until it has reported the end of its task, and the scheduler then reads the summary again.
///
/// Watermarks are not queued. Each batch notes the one that came before it, so a move of the watermark is one store,
/// however many lanes there are, and still takes effect in order with the data.
class StageQueues {
 public:
  struct Pushed {
    bool is_worth_a_task = false;  ///< The lane has just come to hold enough to wake a worker for.
    bool is_full = false;
  };

  StageQueues(const JobSpec& spec, StageId id, QueueTotals& totals);

  std::size_t lane_count() const { return lanes_.size(); }

  /// The lane for elements of this origin, in a stage that is not keyed.
  std::size_t lane_of(Origin origin) const;

  RowCost& cost() { return cost_; }
  const RowCost& cost() const { return cost_; }

  /// The same for a key that the stage fires.
  RowCost& firing_cost() { return firing_cost_; }

  /// Adds a producer's batch, behind the present watermark. It never blocks.
  Pushed push(std::size_t lane, QueuedBatch batch);

  // These add a batch that has a watermark of its own, because it was restored or the stage has handed it back.
  Pushed push_back_held(std::size_t lane, QueuedBatch batch);
  void push_front_held(std::size_t lane, QueuedBatch batch);

  /// Removes the lane's first batch, unless that awaits a checkpoint, or is earlier than the watermark `held` that the
  /// caller's task holds.
  std::optional<QueuedBatch> take(std::size_t lane, Timestamp held = kMinTimestamp);

  /// No element that the lane has yet to give is on time and earlier than this.
  Timestamp watermark(std::size_t lane);

  bool starts_with_restored(std::size_t lane);

  // In a stage that keeps order, the other lanes wait while restored batches are queued, or a task is working on them.
  void set_restored_in_use(bool is_in_use) { is_restored_in_use_ = is_in_use; }
  bool has_restored_work() const { return occupied().contains(lane_of(kRestoredOrigin)) || is_restored_in_use_; }

  /// Shows each batch to `visit`, lane by lane and in order.
  void for_each(const std::function<void(std::size_t lane, QueuedBatch& batch)>& visit);
  void clear();

  // Only the scheduler calls these.
  void set_watermark(Timestamp watermark) { watermark_ = watermark; }
  void release_stable_input();
  void set_complete() { is_complete_ = true; }

  /// Whether the stage has processed all its input.
  bool is_complete() const { return is_complete_; }

  /// For a bounded source, the size of all the restrictions that it has been given.
  double source_size() const { return source_size_; }
  void add_source_size(double size) { source_size_ += size; }

  // The summary.

  /// The lanes whose first batch may be taken.
  LaneMask ready() const { return ready_.load(); }
  LaneMask occupied() const { return occupied_.load(); }

  /// The watermark of an occupied lane's first batch.
  Timestamp head_watermark(std::size_t lane) const { return head_watermarks_[lane]; }

  /// The earliest watermark of any batch.
  Timestamp hold() const;

  std::size_t rows() const { return rows_; }
  std::size_t rows(std::size_t lane) const { return lanes_[lane].rows; }
  std::size_t length(std::size_t lane) const { return lanes_[lane].length; }
  bool has_unsavable() const { return unsavable_ != 0; }
  bool has_input_for_next_checkpoint() const;

  /// Whether a batch for this lane should go to disk first.
  bool should_store(std::size_t lane) const;

  /// Whether the lane has so many bytes that its producer should help to drain it.
  bool is_oversized(std::size_t lane) const;

  /// Whether the lane is oversized or, in a stream, will take too long to drain.
  bool is_full(std::size_t lane) const;

  /// Whether the stage's producers should be held back.
  bool is_full() const;

 private:
  struct alignas(64) LaneQueue {
    detail::Mutex mutex;
    std::list<QueuedBatch> batches MILLRACE_GUARDED_BY(mutex);
    bool was_worth_a_task MILLRACE_GUARDED_BY(mutex) = false;  // At some time since it was last empty.
    std::atomic<std::size_t> length = 0;
    std::atomic<std::size_t> rows = 0;
    std::atomic<std::size_t> bytes = 0;
  };

  Pushed append(std::size_t index, LaneQueue& lane, QueuedBatch batch) MILLRACE_REQUIRES(lane.mutex);
  bool can_join(const QueuedBatch& last, const QueuedBatch& added) const;
  void count_in(LaneQueue& lane, const QueuedBatch& batch);
  void count_out(LaneQueue& lane, const QueuedBatch& batch);
  void summarise(std::size_t index, LaneQueue& lane) MILLRACE_REQUIRES(lane.mutex);
  bool takes_too_long(std::size_t rows) const;
  bool has_too_much_stable_input() const;

  const JobSpec& spec_;
  const PlannedStage& plan_;
  QueueTotals& totals_;
  std::size_t lane_capacity_bytes_;
  std::size_t capacity_bytes_ = 0;  // With more in all its lanes, the stage holds back its producers.
  bool has_stable_input_;           // Its batches wait for checkpoints.
  bool completes_output_;
  std::deque<LaneQueue> lanes_;
  std::vector<std::atomic<Timestamp>> head_watermarks_;
  RowCost cost_;
  RowCost firing_cost_;

  alignas(64) std::atomic<Timestamp> watermark_ = kMinTimestamp;
  AtomicLaneMask ready_;
  AtomicLaneMask slow_;  // These held too much work when they last changed.
  AtomicLaneMask occupied_;
  std::atomic<std::size_t> rows_ = 0;
  std::atomic<std::size_t> bytes_ = 0;
  std::atomic<std::size_t> unsavable_ = 0;
  std::atomic<bool> is_restored_in_use_ = false;
  std::atomic<std::uint64_t> newest_checkpoint_ = 0;

  // These seldom change, and are read for each batch of a join.
  alignas(64) std::atomic<bool> is_complete_ = false;
  std::atomic<double> source_size_ = 0;
};

/// Every stage's queues.
class JobQueues {
 public:
  explicit JobQueues(const JobSpec& spec) {
    for (StageId id = 0; id < spec.plan().stages.size(); ++id) stages_.emplace_back(spec, id, totals_);
  }

  StageQueues& operator[](StageId id) { return stages_[id]; }
  QueueTotals& totals() { return totals_; }

  void clear() {
    for (StageQueues& stage : stages_) stage.clear();
  }

 private:
  QueueTotals totals_;
  std::deque<StageQueues> stages_;
};

}  // namespace millrace::engine

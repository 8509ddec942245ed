#include "engine/job/commit_callbacks.h"

#include <algorithm>
#include <limits>
#include <ranges>
#include <utility>

namespace millrace::engine {
namespace {

/// How far the slowest of a stage and all that follow it has come.
struct Downstream {
  Timestamp watermark = kMaxTimestamp;
  Epoch oldest_queued = std::numeric_limits<Epoch>::max();
  bool is_waiting = false;
};

std::vector<Downstream> look_downstream(const Plan& plan, const PausedJob& paused, JobQueues& queues) {
  std::vector<Downstream> stages(plan.stages.size());
  for (const StageId id : plan.order | std::views::reverse) {
    Downstream& stage = stages[id];
    stage.watermark = paused.stages[id].announced;
    stage.is_waiting = paused.stages[id].is_waiting;
    queues[id].for_each([&](std::size_t lane, const QueuedBatch& batch) {
      // Restrictions count as state, which has been delivered to.
      if (plan.stages[id].root == Root::kSplittable && lane == kRestrictionLane) return;
      stage.oldest_queued = std::min(stage.oldest_queued, batch.source_epoch);
    });
    for (const PlannedStage::Port& target : plan.stages[id].targets) {
      stage.watermark = std::min(stage.watermark, stages[target.stage].watermark);
      stage.oldest_queued = std::min(stage.oldest_queued, stages[target.stage].oldest_queued);
      stage.is_waiting = stage.is_waiting || stages[target.stage].is_waiting;
    }
  }
  return stages;
}

}  // namespace

CommitCallbacks::CommitCallbacks(const JobSpec& spec) : spec_(spec), publishers_after_(spec.plan().stages.size()) {
  if (!spec.takes_checkpoints()) return;
  for (const StageId id : spec.plan().order | std::views::reverse) {
    for (const PlannedStage::Port& target : spec.stage(id).targets) {
      const std::uint64_t count = publishers_after_[target.stage] + (spec.stage(target.stage).publishes ? 1 : 0);
      publishers_after_[id] = std::max(publishers_after_[id], count);
    }
  }
}

void CommitCallbacks::on_abort(std::function<void()> cleanup) {
  const detail::Lock lock(mutex_);
  cleanups_.push_back(std::move(cleanup));
}

void CommitCallbacks::after_commit(std::function<void()> finalize) {
  const detail::Lock lock(mutex_);
  finalizers_.push_back(std::move(finalize));
}

void CommitCallbacks::after_delivery(Delivery delivery) {
  const detail::Lock lock(mutex_);
  deliveries_.push_back(std::move(delivery));
}

bool CommitCallbacks::awaits_delivery() const {
  const detail::Lock lock(mutex_);
  return !deliveries_.empty();
}

Callbacks CommitCallbacks::take_finalizers(const PausedJob& paused, JobQueues& queues) {
  const std::vector<Downstream> downstream = look_downstream(spec_.plan(), paused, queues);
  const detail::Lock lock(mutex_);
  if (spec_.takes_checkpoints()) cleanups_.clear();
  for (Delivery& each : std::exchange(deliveries_, {})) {
    const Downstream& after = downstream[each.source];
    const bool is_published = paused.epoch >= each.epoch + publishers_after_[each.source];
    const bool has_left_queues = after.oldest_queued > each.epoch && !after.is_waiting;
    if (is_published && has_left_queues && (!each.through || after.watermark > *each.through)) {
      finalizers_.push_back(std::move(each.finalize));
    } else {
      deliveries_.push_back(std::move(each));
    }
  }
  return std::exchange(finalizers_, {});
}

Callbacks CommitCallbacks::take_last_finalizers() {
  const detail::Lock lock(mutex_);
  for (Delivery& each : std::exchange(deliveries_, {})) finalizers_.push_back(std::move(each.finalize));
  return std::exchange(finalizers_, {});
}

Callbacks CommitCallbacks::take_cleanups() {
  const detail::Lock lock(mutex_);
  return std::exchange(cleanups_, {});
}

}  // namespace millrace::engine

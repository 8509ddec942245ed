#include "engine/execute/source_turn.h"

#include <algorithm>
#include <memory>

#include "engine/schedule/policy.h"

namespace millrace::engine {
namespace {

/// Even with few workers, enough batches must wait that waking one for them pays.
std::size_t most_shared_batches(const Budget& budget) { return std::max<std::size_t>(2 * budget.workers, 16); }

}  // namespace

SourceTurn::SourceTurn(const WorkerContext& job, const Task& task, stage::Batch& restriction, Origin origin)
    : job_(job),
      task_(task),
      queues_(job.queues[task.stage]),
      origin_(origin),
      work_taken_(job.counters.size_of(task.stage, restriction.values)) {}

void SourceTurn::intercept(stage::Batch& output, stage::Outlet& outlet, const stage::Operator& step) {
  if (work_taken_ != 0) count_work(step.work_done());
  if (!should_share()) return;

  QueuedBatch shared = QueuedBatch::of(std::move(output));
  shared.watermark = task_.hold;
  shared.source_epoch = task_.context.epoch;
  // A checkpoint has a place for the stage's restrictions only.
  shared.is_savable = false;
  const StageQueues::Pushed pushed = queues_.push_back_held(kSharedOutputLane, std::move(shared));
  if (pushed.is_worth_a_task || !should_share()) job_.scheduler.notify(task_.stage);
  // The outlet cannot time a batch that runs elsewhere.
  if (job_.spec.is_paced()) outlet.limit_rows(queues_.cost().rows_per_turn());
}

bool SourceTurn::should_share() const {
  const Budget& budget = job_.spec.budget();
  // An unbounded source keeps its output on one thread, and so in order.
  if (budget.workers == 1 || job_.spec.stage(task_.stage).is_unbounded_source) return false;
  if (queues_.rows(kRestrictionLane) >= budget.workers) return false;
  const auto backlog = queues_.cost().time_for(queues_.rows(kSharedOutputLane));
  if (job_.spec.is_paced() && backlog > kTurnTime * budget.workers) return false;
  return queues_.length(kSharedOutputLane) < most_shared_batches(budget) && !queues_.is_oversized(kSharedOutputLane);
}

void SourceTurn::count_work(double done) {
  done = std::min(done, work_taken_);
  if (done != work_counted_) job_.counters.work(task_.stage).done += done - std::exchange(work_counted_, done);
}

void SourceTurn::defer(stage::Batch residual, const stage::Resumption& resumption) {
  work_taken_ -= job_.counters.size_of(task_.stage, residual.values);
  residuals_.emplace_back(QueuedBatch::of(std::move(residual)), resumption);
}

void SourceTurn::finish(Outcome& outcome) {
  constexpr Duration kLongestDelay = std::chrono::hours(24 * 365);
  count_work(work_taken_);
  const bool is_unbounded = job_.spec.stage(task_.stage).is_unbounded_source;
  for (auto& [batch, resumption] : residuals_) {
    const bool waits = resumption.delay > Duration(0);
    batch.origin = origin_;
    batch.watermark = is_unbounded ? batch.batch->stamps.earliest_time() : task_.hold;
    if (!is_unbounded && !waits) {
      queues_.push_front_held(kRestrictionLane, std::move(batch));
      continue;
    }
    outcome.has_caught_up = outcome.has_caught_up || (is_unbounded && waits);
    const SteadyTime now = job_.clock.now();
    Residual residual{std::move(batch), now + std::min(resumption.delay, kLongestDelay)};
    if (waits && resumption.signal) {
      residual.listener = std::make_shared<InputListener>(job_.scheduler.notifier(task_.stage));
      if (!resumption.signal->listen(started_at_, residual.listener)) residual.ready_at = now;
    }
    outcome.residuals.push_back(std::move(residual));
  }
}

}  // namespace millrace::engine

#include "engine/execute/worker.h"

#include <chrono>
#include <utility>

#include "engine/execute/stage_host.h"
#include "millrace/stage/block_cache.h"
#include "stage/step_guard.h"

namespace millrace::engine {

using Kind = Task::Kind;

Worker::Worker(JobContext& job, std::size_t index)
    : job_(job), index_(index), spill_writer_(job.options().temp_location), hosts_(job.plan().stages.size()) {
  if (const auto seed = job.options().tuning.scramble_seed) scrambler_.emplace(*seed + index);
}

Worker::~Worker() = default;

void Worker::run() {
  const InterruptScope scope(job_.aborted());
  const stage::BlockCache cache(job_.budget().block_cache_bytes);
  try {
    while (std::optional<Task> task = job_.scheduler().next(index_)) perform(*task);
  } catch (const stage::Aborted&) {
    return;
  }
}

void Worker::perform(Task& task) {
  const PlannedStage& plan = job_.plan().stages[task.stage];
  if (!hosts_[task.stage]) hosts_[task.stage] = std::make_unique<StageHost>(job_, *this, task.stage);
  StageHost& host = *hosts_[task.stage];
  Outcome outcome;
  stage::run_as(job_.graph().steps[plan.head], host, [&] {
    if (task.kind == Kind::kSpill) {
      const std::uint64_t before = spill_writer_.bytes_written();
      job_.lanes(task.stage)[task.lane]->spill(spill_writer_);
      job_.tallies().step(plan.head).spilled_bytes += spill_writer_.bytes_written() - before;
    } else {
      work(task, host, outcome);
    }
    if (task.holds_lane()) outcome.lane = job_.lanes(task.stage)[task.lane]->status();
  });
  outcome.has_executor = host.has_executor();
  outcome.in_bundle = host.in_bundle();
  job_.scheduler().finish(index_, task, outcome);
}

void Worker::work(Task& task, StageHost& host, Outcome& outcome) {
  host.begin(task);
  if (task.kind == Kind::kFinishBundle) return host.finish_bundle();
  if (task.kind == Kind::kClose) return host.close();

  const auto start = std::chrono::steady_clock::now();
  const PlannedStage& plan = job_.plan().stages[task.stage];
  Lane* const lane = task.holds_lane() ? job_.lanes(task.stage)[task.lane].get() : nullptr;
  std::size_t rows = 0;
  for (const QueuedBatch& parcel : task.input) {
    stage::Batch batch = parcel.unpack(host.queued_type());
    rows += batch.size();
    if (plan.has_ordered_output && !plan.is_keyed()) host.set_origin(parcel.origin);
    if (lane != nullptr) {
      lane->absorb(batch, host);
    } else {
      host.process(batch);
    }
    if (lane == nullptr && parcel.batch) job_.spare_values().offer(batch.values, parcel.bytes);
  }
  if (lane != nullptr && task.kind == Kind::kFire) lane->fire(host);
  host.flush();
  if (scrambler_ && scrambler_->ends_bundle_now()) host.finish_bundle();

  const bool ran_restriction = plan.root == Root::kSplittable && task.lane != kSharedOutputLane;
  if (rows != 0 && !ran_restriction)
    outcome.time_per_row = std::chrono::duration<double>(std::chrono::steady_clock::now() - start) / rows;
}

}  // namespace millrace::engine

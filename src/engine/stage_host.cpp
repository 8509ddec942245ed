#include "engine/stage_host.h"

#include <utility>

#include "engine/batch_codec.h"
#include "engine/worker.h"
#include "stage/step_guard.h"

namespace millrace::engine {

StageHost::StageHost(JobContext& job, Worker& worker, StageId stage)
    : Host(job.budget().stage, job.scheduler().stopped()),
      job_(job),
      worker_(worker),
      id_(stage),
      plan_(job.plan().stages[stage]) {
  const graph::Step& head = job.graph().steps[plan_.head];
  if (plan_.root == Root::kSplittable && !head.outputs.empty()) source_output_ = head.outputs.front();
  for (const PlannedStage::Port& port : plan_.targets) {
    const PlannedStage& target = job.plan().stages[port.stage];
    std::unique_ptr<Exchange>& exchange = exchanges_.emplace_back();
    if (target.root != Root::kGrouping) continue;
    exchange = std::make_unique<Exchange>(
        static_cast<const stage::GroupingLogic&>(*job.graph().steps[target.head].logic), *target.queued_type,
        job.budget(),
        [this, port](std::size_t lane, stage::Batch&& batch) { send(port.stage, lane, std::move(batch)); });
  }
}

stage::Executor& StageHost::open_bundle() {
  stage::Executor& executor = executor_ ? *executor_ : executor_.emplace(job_.graph(), plan_.spec, *this);
  if (!std::exchange(in_bundle_, true)) executor.start_bundle();
  return executor;
}

stage::Outlet& StageHost::input() { return open_bundle().outlet(plan_.spec.input); }

const detail::ElementType& StageHost::queued_type(std::size_t lane) const {
  return source_output_ && lane == kSharedOutputLane ? *job_.graph().collections[*source_output_].type
                                                     : *plan_.queued_type;
}

void StageHost::process(std::size_t lane, stage::Batch& batch) {
  if (source_output_ && lane == kSharedOutputLane) return open_bundle().outlet(*source_output_).deliver(batch);
  yield_requested() = false;
  may_share_ = true;
  input().deliver(batch);
}

void StageHost::flush() {
  if (executor_) executor_->flush();
  may_share_ = false;
}

void StageHost::finish_bundle() {
  if (!executor_ || !in_bundle_) return;
  executor_->finish_bundle();
  for (std::size_t exit = 0; exit < exchanges_.size(); ++exit) {
    if (!exchanges_[exit]) continue;
    stage::run_as(job_.graph().steps[plan_.spec.exits[exit].consumer], *this, [&] { exchanges_[exit]->flush(); });
  }
  in_bundle_ = false;
}

void StageHost::close() {
  finish_bundle();
  if (executor_) executor_->teardown();
  executor_.reset();
}

void StageHost::output(std::size_t exit, stage::Batch& batch, bool is_owned) {
  if (!is_owned) {
    stage::Batch copy = batch.copy();
    output(exit, copy, true);
  } else if (exchanges_[exit]) {
    exchanges_[exit]->add(batch);
  } else {
    send(plan_.targets[exit].stage, 0, std::move(batch));
  }
}

void StageHost::send(StageId target, std::size_t lane, stage::Batch&& batch) {
  Scheduler& scheduler = job_.scheduler();
  Parcel parcel = Parcel::of(std::move(batch));
  if (scheduler.should_store(target, lane) && can_store(*parcel.batch)) {
    parcel.stored = store_batch(*parcel.batch, worker_.spill_writer());
    parcel.batch.reset();
  }
  if (!scheduler.push(target, lane, std::move(parcel))) return;

  // The producer may be deep in one element's output, so it drains the queue itself rather than wait.
  while (std::optional<Task> task = scheduler.relief(worker_.index(), target, lane)) worker_.perform(*task);
  if (plan_.root == Root::kSplittable && scheduler.is_held_back(id_)) yield_requested() = true;
}

void StageHost::intercept(graph::CollectionId collection, stage::Batch& batch) {
  if (Scrambler* scrambler = worker_.scrambler()) {
    const graph::Step& producer = job_.graph().steps[job_.graph().collections[collection].producer];
    stage::run_as(producer, *this, [&] { scrambler->scramble(batch); });
  }
  if (may_share_ && collection == source_output_ && job_.scheduler().wants_shared_output(id_)) {
    job_.scheduler().hand_back(worker_.index(), id_, kSharedOutputLane, Parcel::of(std::move(batch)));
  }
}

void StageHost::defer(stage::Batch residual) {
  job_.scheduler().hand_back(worker_.index(), id_, 0, Parcel::of(std::move(residual)));
}

const void* StageHost::side_input(graph::StepId view) { return job_.view(view).contents.get(); }
std::int64_t StageHost::count_failure(graph::StepId step) { return job_.count_failure(step); }
void StageHost::on_abort(std::function<void()> cleanup) { job_.on_abort(std::move(cleanup)); }
detail::MetricCells& StageHost::metrics(graph::StepId step) { return job_.metric_cells(worker_.index(), step); }
std::string StageHost::redact(const std::string& text) const { return job_.options().redact(text); }
void StageHost::fail(const PipelineError& error) { job_.fail(error); }

}  // namespace millrace::engine

#include "engine/execute/stage_host.h"

#include <utility>

#include "engine/execute/worker.h"
#include "stage/step_guard.h"
#include "state/batch_codec.h"

namespace millrace::engine {

StageHost::StageHost(JobContext& job, Worker& worker, StageId stage)
    : Host(job.budget().stage, job.scheduler().stopped(), job.scheduler().barrier_waits(),
           job.options().monitor.is_watched() ? &job.tallies().meter(worker.index()) : nullptr),
      job_(job),
      worker_(worker),
      id_(stage),
      plan_(job.plan().stages[stage]),
      origin_(worker.index() + 1) {
  const graph::Step& head = job.graph().steps[plan_.head];
  if (plan_.root == Root::kSplittable && !head.outputs.empty()) source_output_ = head.outputs.front();
  for (const PlannedStage::Port& port : plan_.targets) {
    const PlannedStage& target = job.plan().stages[port.stage];
    std::unique_ptr<Exchange>& exchange = exchanges_.emplace_back();
    if (!target.is_keyed()) continue;
    exchange = std::make_unique<Exchange>(
        keys_of(job.graph(), target), *target.queued_type, job.budget(),
        [this, port](std::size_t lane, stage::Batch&& batch) { send(port.stage, lane, std::move(batch)); });
  }
}

stage::Executor& StageHost::open_bundle() {
  stage::Executor& executor = executor_ ? *executor_ : executor_.emplace(job_.graph(), plan_.spec, *this);
  if (!std::exchange(in_bundle_, true)) executor.start_bundle();
  return executor;
}

void StageHost::begin(const Task& task) {
  lane_ = task.lane;
  if (plan_.is_keyed() && task.holds_lane()) origin_ = task.lane + 1;
  const Timestamp at_bundle_start = std::exchange(clocks_, task.clocks).stage_watermark;
  // An open bundle holds the watermark downstream, so what its steps have kept back must not turn late here either.
  if (in_bundle_) clocks_.stage_watermark = at_bundle_start;
}

const detail::ElementType& StageHost::queued_type() const {
  return reads_shared_output() ? *job_.graph().collections[source_output_.value_or(0)].type : *plan_.queued_type;
}

void StageHost::process(stage::Batch& batch) {
  // In a stream, a source's call is one turn among others', and its end is what moves the watermark.
  constexpr std::chrono::milliseconds kTurn{10};
  if (reads_shared_output()) return open_bundle().outlet(source_output_.value_or(0)).deliver(batch);
  stage::Outlet& steps = input();
  if (plan_.root == Root::kSplittable) {
    started_at_ = Signal::moment();
    yield_signal().reset(job_.plan().streaming ? YieldSignal::Clock::now() + kTurn
                                               : YieldSignal::Clock::time_point::max());
    may_share_ = true;
    work_ = {.taken = job_.tallies().size_of(id_, batch.values)};
  }
  steps.deliver(batch);
}

void StageHost::flush() {
  if (executor_) executor_->flush();
  may_share_ = false;
  count_work(work_.taken);
  work_ = {};
  // The next task on this lane or restriction may be another worker's, and must not overtake this one's output.
  if (plan_.streaming) flush_exchanges();
  for (auto& [residual, resumption] : std::exchange(deferred_, {})) {
    job_.scheduler().defer(worker_.index(), id_, clocks_.is_last_turn, std::move(residual), resumption, started_at_);
  }
}

void StageHost::count_work(double done) {
  done = std::min(done, work_.taken);
  if (done != work_.counted) job_.tallies().work(id_).done += done - std::exchange(work_.counted, done);
}

void StageHost::finish_bundle() {
  if (!executor_ || !in_bundle_) return;
  executor_->finish_bundle();
  flush_exchanges();
  in_bundle_ = false;
  runner::run_callbacks(std::exchange(finalizers_, {}), "finalize a bundle", job_.options());
}

void StageHost::flush_exchanges() {
  for (std::size_t exit = 0; exit < exchanges_.size(); ++exit) {
    if (!exchanges_[exit]) continue;
    stage::run_as(job_.graph().steps[plan_.spec.exits[exit].consumer], *this, [&] { exchanges_[exit]->flush(); });
  }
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
    // Output that has no order is dealt to the lanes in turn.
    if (!plan_.has_ordered_output) ++origin_;
    const StageId target = plan_.targets[exit].stage;
    send(target, job_.scheduler().stages()[target].lane_of(origin_), std::move(batch));
  }
}

void StageHost::send(StageId target, std::size_t lane, stage::Batch&& batch) {
  Scheduler& scheduler = job_.scheduler();
  job_.tallies().note_restrictions(target, batch.values);
  QueuedBatch parcel = QueuedBatch::of(std::move(batch));
  parcel.origin = origin_;
  if (scheduler.should_store(target, lane) && state::can_store(*parcel.batch)) {
    job_.tallies().step(job_.plan().stages[target].head).spilled_bytes += parcel.store(file()).size;
    parcel.batch.reset();
  }
  if (!scheduler.push(target, lane, std::move(parcel))) return;

  // The producer may be deep in one element's output, so it drains the queue itself rather than wait.
  while (std::optional<Task> task = scheduler.relief(worker_.index(), target, lane)) worker_.perform(*task);
  if (plan_.root == Root::kSplittable && scheduler.is_held_back(id_, origin_)) yield_signal().raise();
}

void StageHost::intercept(graph::CollectionId collection, stage::Batch& batch) {
  if (Scrambler* scrambler = worker_.scrambler()) {
    const graph::Step& producer = job_.graph().steps[job_.graph().collections[collection].producer];
    stage::run_as(producer, *this, [&] { scrambler->scramble(batch); });
  }
  if (job_.input_files().watches(collection)) job_.input_files().note(collection, batch);
  if (work_.taken != 0 && collection == source_output_ && executor_) count_work(executor_->head().work_done());
  if (may_share_ && collection == source_output_ && job_.scheduler().wants_shared_output(id_)) {
    job_.scheduler().share(worker_.index(), id_, QueuedBatch::of(std::move(batch)));
  }
}

bool StageHost::reorders_rows() const { return worker_.scrambler() != nullptr; }

void StageHost::defer(stage::Batch residual, const stage::Resumption& resumption) {
  work_.taken -= job_.tallies().size_of(id_, residual.values);
  deferred_.emplace_back(QueuedBatch::of(std::move(residual)), resumption).first.origin = origin_;
}

std::shared_ptr<const void> StageHost::side_input(graph::StepId view, const Window& window) {
  return job_.view(view).contents(window);
}

CheckpointInfo StageHost::checkpoint_info() const {
  CheckpointInfo info = job_.checkpoint_info;
  info.next = clocks_.next_checkpoint;
  info.is_last_turn = clocks_.is_last_turn;
  return info;
}

void StageHost::after_commit(std::function<void()> finalize) {
  job_.takes_checkpoints() ? job_.after_commit(std::move(finalize)) : finalizers_.push_back(std::move(finalize));
}

detail::MetricCells& StageHost::metrics(graph::StepId step) { return job_.metric_cells(worker_.index(), step); }
SpillWriter& StageHost::file() { return worker_.spill_writer(); }

}  // namespace millrace::engine

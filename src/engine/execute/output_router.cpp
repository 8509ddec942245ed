#include "engine/execute/output_router.h"

#include "stage/step_guard.h"
#include "state/batch_codec.h"

namespace millrace::engine {

OutputRouter::OutputRouter(const WorkerContext& job, WorkerResources& worker, StageId stage, stage::Host& host)
    : job_(job),
      worker_(worker),
      id_(stage),
      plan_(job.spec.stage(stage)),
      host_(host),
      exchanges_(plan_.targets.size()),
      origin_(worker.index + 1),
      random_(worker.index + 1) {}

void OutputRouter::route(std::size_t exit, stage::Batch& batch) {
  const StageId target = plan_.targets[exit].stage;
  const PlannedStage& plan = job_.spec.stage(target);
  if (!plan.is_keyed()) {
    // Output that has no order is dealt to the lanes in turn.
    if (!plan_.has_ordered_output) ++origin_;
    return send(target, job_.queues[target].lane_of(origin_), std::move(batch));
  }
  if (!exchanges_[exit]) {
    exchanges_[exit] = std::make_unique<Exchange>(
        keys_of(job_.spec.graph(), plan), *plan.queued_type, job_.spec.budget(),
        [this, target](std::size_t lane, stage::Batch&& share) { send(target, lane, std::move(share)); });
  }
  if (HotKeySampler* hot_keys = job_.counters.hot_keys(target)) hot_keys->sample(batch.values, random_);
  exchanges_[exit]->add(batch);
}

void OutputRouter::flush() {
  for (std::size_t exit = 0; exit < exchanges_.size(); ++exit) {
    if (!exchanges_[exit]) continue;
    stage::run_as(job_.spec.graph().steps[plan_.spec.exits[exit].consumer], host_, [&] { exchanges_[exit]->flush(); });
  }
}

void OutputRouter::send(StageId target, std::size_t lane, stage::Batch&& batch) {
  StageQueues& queues = job_.queues[target];
  if (const double size = job_.counters.note_restrictions(target, batch.values); size != 0)
    queues.add_source_size(size);
  QueuedBatch queued = QueuedBatch::of(std::move(batch));
  queued.origin = origin_;
  queued.source_epoch = source_epoch_;
  queued.is_savable = !job_.spec.takes_checkpoints() || state::can_store(*queued.batch);
  if (queues.should_store(lane) && state::can_store(*queued.batch)) {
    job_.counters.step(job_.spec.stage(target).head).spilled_bytes += queued.store(worker_.file).size;
    queued.batch.reset();
  }
  const StageQueues::Pushed pushed = queues.push(lane, std::move(queued));
  if (pushed.is_full) return relieve(target, lane);
  if (pushed.is_worth_a_task) job_.scheduler.notify(target);
}

/// The producer may be deep in one element's output, so it drains the queue itself rather than wait.
void OutputRouter::relieve(StageId target, std::size_t lane) {
  Scheduler::Relief relief = job_.scheduler.relieve(worker_.index, id_, origin_, target, lane, nullptr);
  while (relief.task) {
    Outcome outcome = worker_.runner.perform(std::move(*relief.task));
    relief = job_.scheduler.relieve(worker_.index, id_, origin_, target, lane, &outcome);
  }
  if (!relief.is_held_back) return;
  is_held_back_ = true;
  host_.yield_signal().raise();
}

}  // namespace millrace::engine

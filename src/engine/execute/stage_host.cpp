#include "engine/execute/stage_host.h"

#include <algorithm>
#include <stdexcept>

#include "engine/schedule/policy.h"
#include "stage/step_guard.h"

namespace millrace::engine {
namespace {

stage::Limits limits_for(const JobSpec& spec) {
  stage::Limits limits = spec.budget().stage;
  if (spec.is_paced()) limits.batch_time = kTurnTime;
  return limits;
}

}  // namespace

StageHost::StageHost(const WorkerContext& job, WorkerResources& worker, StageId stage)
    : Host(limits_for(job.spec), job.scheduler.stopped(), job.scheduler.interruption_of(worker.index),
           job.spec.options().monitor.is_watched() ? &job.counters.meter(worker.index) : nullptr, job.clock),
      job_(job),
      worker_(worker),
      id_(stage),
      plan_(job.spec.stage(stage)),
      passes_origins_on_(std::ranges::any_of(plan_.targets,
                                             [&job](const PlannedStage::Port& port) {
                                               const PlannedStage& target = job.spec.stage(port.stage);
                                               return target.keeps_order || target.root == Root::kAwaiting;
                                             })),
      router_(job, worker, stage, *this) {
  const graph::Step& head = job.spec.head_of(stage);
  if (plan_.root == Root::kSplittable && !head.outputs.empty()) source_output_ = head.outputs.front();
}

stage::Executor& StageHost::open_bundle() {
  stage::Executor& executor = executor_ ? *executor_ : executor_.emplace(job_.spec.graph(), plan_.spec, *this);
  if (!std::exchange(in_bundle_, true)) executor.start_bundle();
  return executor;
}

void StageHost::begin(const Task& task) {
  const Timestamp at_bundle_start = std::exchange(context_, task.context).stage_watermark;
  // An open bundle holds the watermark downstream, so what its steps have kept back must not turn late here either.
  if (in_bundle_) context_.stage_watermark = at_bundle_start;
  processing_time_ = task.context.script_time;
  fired_ = 0;
  router_.note_input(task.context.epoch);
  router_.take_held_back();
}

void StageHost::run_restriction(stage::Batch& restriction, Outcome& outcome) {
  stage::Outlet& steps = input();
  SourceTurn& turn = turn_.emplace(job_, outcome.task, restriction, origin());
  // In a stream, a source's call is one turn among others', and its end is what moves the watermark.
  yield_signal().reset(job_.spec.plan().streaming ? job_.clock.now() + kTurnTime : kNever);
  steps.deliver(restriction);
  open_bundle().flush();
  if (plan_.streaming) router_.flush();
  turn.finish(outcome);
  turn_.reset();
}

void StageHost::run_shared_output(stage::Batch& batch) {
  open_bundle().outlet(source_output_.value_or(0)).deliver(batch);
}

void StageHost::end_task() {
  // Where no step minds bundles, ending one costs nothing, and leaves no hold on the watermark.
  const bool ends_bundle = (job_.spec.plan().streaming && !plan_.uses_bundles) ||
                           (worker_.scrambler && worker_.scrambler->ends_bundle_now());
  if (ends_bundle) finish_bundle();
  if (!executor_ || !in_bundle_) return router_.forget_input();
  executor_->flush();
  if (plan_.hands_on_each_task) router_.flush();
}

void StageHost::finish_bundle() {
  if (executor_ && in_bundle_) {
    executor_->finish_bundle();
    router_.flush();
    in_bundle_ = false;
    runner::run_callbacks(std::exchange(finalizers_, {}), "finalize a bundle", job_.spec.options());
  }
  router_.forget_input();
}

void StageHost::close() {
  finish_bundle();
  if (executor_) executor_->teardown();
  executor_.reset();
}

void StageHost::set_origin(Origin origin) {
  // What the steps have yet to pass on came from the last origin.
  if (passes_origins_on_ && executor_ && origin != router_.origin()) executor_->flush();
  router_.set_origin(origin);
}

std::size_t StageHost::firing_limit() const {
  constexpr std::size_t kUntimedKeys = 16;
  if (!job_.spec.is_paced()) return LaneHost::firing_limit();
  const std::optional<RowCost::Seconds> per_key = job_.queues[id_].firing_cost().time_for(1);
  return per_key ? std::max<std::size_t>(static_cast<std::size_t>(kLongestBacklog / *per_key), 1) : kUntimedKeys;
}

void StageHost::output(std::size_t exit, stage::Batch& batch, bool is_owned) {
  if (is_owned) return router_.route(exit, batch);
  stage::Batch copy = batch.copy();
  router_.route(exit, copy);
}

void StageHost::intercept(graph::CollectionId collection, stage::Batch& batch) {
  if (std::optional<Scrambler>& scrambler = worker_.scrambler) {
    const graph::Graph& graph = job_.spec.graph();
    stage::run_as(graph.steps[graph.collections[collection].producer], *this, [&] { scrambler->scramble(batch); });
  }
  if (ElementSamples* samples = job_.counters.element_samples()) samples->offer(collection, batch.values);
  if (job_.input_files.watches(collection)) job_.input_files.note(collection, batch);
  if (turn_ && executor_ && collection == source_output_)
    turn_->intercept(batch, executor_->outlet(collection), executor_->head());
}

void StageHost::defer(stage::Batch residual, const stage::Resumption& resumption) {
  if (!turn_) throw std::logic_error("only a splittable step has a residual");
  turn_->defer(std::move(residual), resumption);
}

std::function<stage::StepInput()> StageHost::watch_input(graph::StepId step) {
  if (job_.checkpoint_info.resumed != 0) return nullptr;
  const Plan& plan = job_.spec.plan();
  const StageId watched = plan.stage_of(step);
  return [&queues = job_.queues, watched, sources = plan.sources_of(watched)] {
    stage::StepInput input{.stage = watched, .is_complete = queues[watched].is_complete(), .source_size = 0};
    for (const StageId source : sources) input.source_size += queues[source].source_size();
    return input;
  };
}

std::shared_ptr<const void> StageHost::side_input(graph::StepId view, const Window& window) {
  return job_.lanes.view(view).contents(window);
}

Timestamp StageHost::processing_time() const {
  if (!processing_time_) processing_time_ = job_.clock.processing_time();
  return *processing_time_;
}

CheckpointInfo StageHost::checkpoint_info() const {
  CheckpointInfo info = job_.checkpoint_info;
  info.next = job_.spec.takes_checkpoints() ? context_.epoch : 0;
  info.is_last_turn = context_.is_last_turn;
  return info;
}

void StageHost::count_late(graph::StepId step, std::size_t count) {
  if (const std::optional<PipelineError> refusal = job_.joining_sources.refuse_late(step)) return fail(*refusal);
  job_.counters.count_late(step, count);
}

void StageHost::after_commit(std::function<void()> finalize) {
  if (job_.spec.takes_checkpoints()) return job_.callbacks.after_commit(std::move(finalize));
  finalizers_.push_back(std::move(finalize));
}

}  // namespace millrace::engine

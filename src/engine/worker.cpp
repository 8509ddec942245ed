#include "engine/worker.h"

#include <chrono>
#include <utility>

#include "engine/stage_host.h"
#include "stage/step_guard.h"

namespace millrace::engine {

using Kind = Task::Kind;

Worker::Worker(JobContext& job, std::size_t index)
    : job_(job), index_(index), spill_writer_(job.options().temp_location), hosts_(job.plan().stages.size()) {
  if (const auto seed = job.options().tuning.scramble_seed) scrambler_.emplace(*seed + index);
}

Worker::~Worker() = default;

void Worker::run() {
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
    if (task.kind == Kind::kProcess) return process(task, host, outcome);
    if (task.kind == Kind::kFinishBundle) return host.finish_bundle();
    if (task.kind == Kind::kClose) return host.close();
    return plan.root == Root::kView ? work_on_view(task, host, outcome) : work_on_grouping(task, host, outcome);
  });
  if (task.runs_steps() && scrambler_ && scrambler_->ends_bundle_now()) host.finish_bundle();
  outcome.has_executor = host.has_executor();
  outcome.in_bundle = host.in_bundle();
  job_.scheduler().finish(index_, task, outcome);
}

void Worker::process(Task& task, StageHost& host, Outcome& outcome) {
  const auto start = std::chrono::steady_clock::now();
  stage::Batch batch = task.input.front().unpack(host.queued_type(task.lane));
  const std::size_t rows = batch.size();
  host.process(task.lane, batch);
  host.flush();
  if (job_.plan().stages[task.stage].root == Root::kQueue || task.lane == kSharedOutputLane) {
    outcome.time_per_row = std::chrono::duration<double>(std::chrono::steady_clock::now() - start) / rows;
  }
}

void Worker::work_on_grouping(Task& task, StageHost& host, Outcome& outcome) {
  GroupingLane& lane = job_.lane(task.stage, task.lane);
  for (Parcel& parcel : task.input) {
    stage::Batch batch = parcel.unpack(host.queued_type(task.lane));
    lane.add(batch);
  }
  if (task.kind == Kind::kSpill) lane.spill(spill_writer_);
  if (task.kind == Kind::kFire) {
    if (lane.has_due(task.watermark)) lane.fire_next(task.watermark, host.input(), spill_writer_);
    host.flush();
    outcome.fired_all = !lane.has_due(task.watermark);
  }
  outcome.state_bytes = lane.bytes();
}

void Worker::work_on_view(Task& task, StageHost& host, Outcome& outcome) {
  const graph::Step& step = job_.graph().steps[job_.plan().stages[task.stage].head];
  ViewState& view = job_.view(step.id);
  if (!view.builder) view.builder = static_cast<const stage::ViewLogic&>(*step.logic).make_builder();
  for (Parcel& parcel : task.input) {
    stage::Batch batch = parcel.unpack(host.queued_type(task.lane));
    view.bytes += parcel.bytes;
    view.builder->add(batch.values);
  }
  outcome.fired_all = task.kind == Kind::kFire;
  if (outcome.fired_all && task.watermark == kMaxTimestamp)
    view.contents = std::exchange(view.builder, nullptr)->finish();
  outcome.state_bytes = view.bytes;
}

}  // namespace millrace::engine

#include "engine/execute/worker.h"

#include <optional>
#include <utility>

#include "engine/execute/input_task.h"
#include "stage/step_guard.h"

namespace millrace::engine {

Worker::Worker(const WorkerContext& job, std::size_t index)
    : job_(job),
      resources_{index, *this, SpillWriter(job.spec.options().temp_location)},
      hosts_(job.spec.plan().stages.size()) {
  if (const auto seed = job.spec.options().tuning.scramble_seed) resources_.scrambler.emplace(*seed + index);
}

void Worker::run() {
  std::optional<Outcome> outcome;
  try {
    for (;;) {
      Assignment next = job_.scheduler.next(resources_.index, outcome ? &*outcome : nullptr);
      outcome.reset();
      if (next.has_job_ended) return;
      if (next.task) {
        outcome = perform(std::move(*next.task));
      } else {
        job_.scheduler.signal_of(resources_.index).wait_until(next.sleep_until);
      }
    }
  } catch (const stage::Aborted&) {
    return;
  }
}

Outcome Worker::perform(Task task) {
  const StageId id = task.stage;
  if (!hosts_[id]) hosts_[id] = std::make_unique<StageHost>(job_, resources_, id);
  StageHost& host = *hosts_[id];
  Outcome outcome{.task = std::move(task)};
  const SteadyTime start = job_.clock.now();
  stage::run_as(job_.spec.head_of(id), host, [&] {
    if (outcome.task.runs_steps()) return run_steps(host, outcome);
    tend_lane(outcome);
  });
  outcome.time = job_.clock.now() - start;
  return outcome;
}

void Worker::run_steps(StageHost& host, Outcome& outcome) {
  host.begin(outcome.task);
  if (outcome.task.takes_input()) {
    InputTask(job_, host, outcome).run();
  } else if (outcome.task.kind == Task::Kind::kClose) {
    host.close();
  } else {
    host.finish_bundle();
  }
  outcome.has_executor = host.has_executor();
  outcome.in_bundle = host.in_bundle();
}

void Worker::tend_lane(Outcome& outcome) {
  const Task& task = outcome.task;
  Lane& lane = *job_.lanes.of(task.stage)[task.first_lane];
  SpillWriter& file = resources_.file;
  if (task.kind == Task::Kind::kSnapshot) {
    try {
      save_state_of(job_.spec.head_of(task.stage), [&] { lane.write_snapshot(file); });
    } catch (const PipelineError& error) {
      hosts_[task.stage]->abort(error);
    }
  } else if (task.kind == Task::Kind::kCompact) {
    lane.compact(file);
  } else {
    const std::uint64_t before = file.bytes_written();
    lane.spill(file);
    job_.counters.step(job_.spec.stage(task.stage).head).spilled_bytes += file.bytes_written() - before;
  }
  outcome.statuses.emplace_back(task.first_lane, lane.status());
}

}  // namespace millrace::engine

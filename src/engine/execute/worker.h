#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "engine/execute/stage_host.h"
#include "engine/execute/worker_context.h"

namespace millrace::engine {

/// Runs the scheduler's tasks on one thread. A failure goes to the job, and only `stage::Aborted` is thrown.
class Worker final : public TaskRunner {
 public:
  Worker(const WorkerContext& job, std::size_t index);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  /// Returns when the job is complete or stopped.
  void run();

  Outcome perform(Task task) override;

 private:
  void run_steps(StageHost& host, Outcome& outcome);
  void tend_lane(Outcome& outcome);

  const WorkerContext& job_;
  WorkerResources resources_;
  std::vector<std::unique_ptr<StageHost>> hosts_;  // By stage. Each is made when it is first needed.
};

}  // namespace millrace::engine

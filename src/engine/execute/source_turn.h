#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "engine/execute/worker_context.h"
#include "stage/executor.h"

namespace millrace::engine {

/// One call of a splittable step on one restriction. It counts the source's progress, offers its output to workers that
/// have no restriction to run, and keeps the rest of the restriction until the output has been sent.
class SourceTurn {
 public:
  SourceTurn(const WorkerContext& job, const Task& task, stage::Batch& restriction, Origin origin);

  /// Sees each batch that the step emits, and may empty it to run it elsewhere.
  void intercept(stage::Batch& output, stage::Outlet& outlet, const stage::Operator& step);

  void defer(stage::Batch residual, const stage::Resumption& resumption);

  /// Hands the rest of the restriction back. Its next turn may be another worker's, so the output must have gone.
  void finish(Outcome& outcome);

 private:
  void count_work(double done);
  bool should_share() const;

  const WorkerContext& job_;
  const Task& task_;
  StageQueues& queues_;
  Origin origin_;
  std::uint64_t started_at_ = Signal::moment();
  double work_taken_;  // Less what has been handed back.
  double work_counted_ = 0;
  std::vector<std::pair<QueuedBatch, stage::Resumption>> residuals_;
};

}  // namespace millrace::engine

#pragma once

#include <cstddef>

#include "engine/execute/stage_host.h"

namespace millrace::engine {

/// Runs one task that takes input: a restriction, batches from a shared queue, or a visit to some lanes.
///
/// It takes batches straight from the queues until its time is up. Nothing can interrupt a batch, so of one that a slow
/// step would take long over, it runs only the first rows and hands the rest back.
class InputTask {
 public:
  /// The task is the outcome's.
  InputTask(const WorkerContext& job, StageHost& host, Outcome& outcome);

  void run();

 private:
  void run_restriction(QueuedBatch queued);
  void run_shared_queue(QueuedBatch first);
  void visit_lanes();
  void visit(std::size_t index, Lane* lane);
  bool fire_if_due(std::size_t index, Lane& lane);
  bool take_in(std::size_t index, Lane* lane);

  /// Unpacks at most `most_rows`, and puts the others back at the front of the lane's queue.
  stage::Batch unpack(std::size_t lane, const QueuedBatch& queued, std::size_t most_rows);
  std::size_t fair_share(const QueuedBatch& queued) const;
  void offer_spent(stage::Batch& batch, const QueuedBatch& queued) const;
  bool should_end();

  const WorkerContext& job_;
  StageHost& host_;
  Outcome& outcome_;
  Task& task_;
  const PlannedStage& plan_;
  StageQueues& queues_;
  SteadyTime started_at_;
  std::size_t most_rows_;
  std::size_t rows_ = 0;
  SteadyDuration firing_time_{};
  bool is_held_back_ = false;
};

}  // namespace millrace::engine

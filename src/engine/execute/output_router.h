#pragma once

#include <cstddef>
#include <limits>
#include <memory>
#include <random>
#include <utility>
#include <vector>

#include "engine/execute/worker_context.h"
#include "engine/lanes/exchange.h"
#include "millrace/stage/host.h"

namespace millrace::engine {

/// Takes what leaves one worker's instance of a stage to the queues of the next stages, and answers their back
/// pressure.
class OutputRouter {
 public:
  OutputRouter(const WorkerContext& job, WorkerResources& worker, StageId stage, stage::Host& host);

  /// Moves from `batch`.
  void route(std::size_t exit, stage::Batch& batch);

  /// Sends what has been gathered for keyed stages.
  void flush();

  Origin origin() const { return origin_; }
  void set_origin(Origin origin) { origin_ = origin; }

  /// Output counts as old as the oldest input of its bundle.
  void note_input(Epoch source_epoch) { source_epoch_ = std::min(source_epoch_, source_epoch); }
  void forget_input() { source_epoch_ = std::numeric_limits<Epoch>::max(); }

  /// Whether a full queue has held the stage back since the last call.
  bool take_held_back() { return std::exchange(is_held_back_, false); }

 private:
  void send(StageId target, std::size_t lane, stage::Batch&& batch);
  void relieve(StageId target, std::size_t lane);

  const WorkerContext& job_;
  WorkerResources& worker_;
  StageId id_;
  const PlannedStage& plan_;
  stage::Host& host_;
  std::vector<std::unique_ptr<Exchange>> exchanges_;  // By exit. Each is made with the first batch for a keyed stage.
  Origin origin_;
  std::minstd_rand random_;  // It picks the rows that are sampled for hot keys.
  Epoch source_epoch_ = std::numeric_limits<Epoch>::max();
  bool is_held_back_ = false;
};

}  // namespace millrace::engine

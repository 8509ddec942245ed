#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "engine/lanes/lane.h"
#include "engine/plan/plan.h"
#include "engine/schedule/queue.h"

namespace millrace::engine {

/// What the scheduler gives a worker.
struct Task {
  enum class Kind : std::uint8_t {
    kProcess,       ///< Run `input` through the stage's steps.
    kAbsorb,        ///< Give `input` to the lane.
    kFire,          ///< Have the lane do some of what is due.
    kSpill,         ///< Have it write some of its state to disk.
    kFinishBundle,  ///< End this worker's bundle.
    kClose,         ///< The same, then tear its steps down.
  };

  /// The times that a task runs at.
  struct Clocks {
    Timestamp lane_watermark = kMinTimestamp;
    Timestamp stage_watermark = kMinTimestamp;
    Timestamp readers_watermark = kMinTimestamp;
    Timestamp now{};
    std::uint64_t next_checkpoint = 0;
    bool is_draining = false;
    bool is_last_turn = false;  ///< Of a source's restriction, in this run.
  };

  Kind kind = Kind::kProcess;
  StageId stage = 0;
  std::size_t lane = 0;
  std::vector<QueuedBatch> input{};
  Clocks clocks{};

  bool holds_lane() const { return kind == Kind::kAbsorb || kind == Kind::kFire || kind == Kind::kSpill; }
};

/// How a task left its worker and its lane.
struct Outcome {
  bool has_executor = false;
  bool in_bundle = false;
  LaneStatus lane{};
  std::optional<std::chrono::duration<double>> time_per_row{};
};

}  // namespace millrace::engine

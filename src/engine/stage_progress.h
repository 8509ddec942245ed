#pragma once

#include <chrono>
#include <cstddef>
#include <deque>
#include <optional>
#include <vector>

#include "engine/budget.h"
#include "engine/plan.h"
#include "engine/queue.h"

namespace millrace::engine {

/// A splittable stage's second lane, by which a source's output reaches workers that have no restriction to run.
inline constexpr std::size_t kSharedOutputLane = 1;

/// The scheduler's record of one stage: its queues, and all that holds its watermark.
struct StageProgress {
  struct Lane {
    Queue queue;
    std::size_t capacity_bytes = 0;

    // Only for a lane with state, which one worker at a time works on.
    bool busy = false;
    std::size_t state_bytes = 0;
    Timestamp fired = kMinTimestamp;

    bool is_full() const { return queue.bytes() > capacity_bytes; }
  };

  /// One worker's part in the stage.
  struct Seat {
    bool has_executor = false;
    std::optional<Timestamp> task_hold{};    ///< While it runs the stage's steps on some input.
    std::optional<Timestamp> bundle_hold{};  ///< Until the bundle ends, since steps may keep elements until then.
  };

  StageProgress(const PlannedStage& plan, const Budget& budget, QueueTotals& totals);

  /// The stage's steps will be given nothing earlier than this.
  Timestamp input_watermark() const;

  /// The stage will emit nothing earlier than this.
  Timestamp output_watermark() const;

  /// Whether all input is processed and every step is torn down.
  bool has_finished() const;

  bool has_full_lane() const;

  bool has_state;
  std::deque<Lane> lanes;
  std::vector<Seat> seats;
  Timestamp announced = kMinTimestamp;  ///< The last watermark sent downstream.
  bool complete = false;
  std::optional<std::chrono::duration<double>> time_per_row;  ///< In its latest task.
};

}  // namespace millrace::engine

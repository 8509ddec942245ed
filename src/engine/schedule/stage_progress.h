#pragma once

#include <chrono>
#include <cstddef>
#include <deque>
#include <optional>
#include <vector>

#include "engine/lanes/lane.h"
#include "engine/plan/budget.h"
#include "engine/plan/plan.h"
#include "engine/schedule/parked_restrictions.h"
#include "engine/schedule/queue.h"

namespace millrace::engine {

/// A splittable stage's second lane, by which a source's output reaches workers that have no restriction to run.
inline constexpr std::size_t kSharedOutputLane = 1;

/// The scheduler's record of one stage: its queues, and all that holds its watermark.
struct StageProgress {
  struct LaneProgress {
    Queue queue;
    std::size_t capacity_bytes = 0;

    bool busy = false;  ///< A lane with state, or one that keeps order, has one worker at a time.

    // Only for a lane with state.
    bool view_changed = false;
    std::optional<SteadyTime> due_since{};
    LaneStatus status{};
    Timestamp fired = kMinTimestamp;  ///< It has done all that this watermark called for.
  };

  /// One worker's part in the stage.
  struct Seat {
    bool has_executor = false;
    std::optional<Timestamp> task_hold{};    ///< While it runs the stage's steps on some input.
    std::optional<Timestamp> bundle_hold{};  ///< Until the bundle ends, since steps may keep elements until then.
    SteadyTime bundle_start{};
  };

  /// `ports` is that of each queue.
  StageProgress(const PlannedStage& planned, std::size_t ports, const Budget& budget, QueueTotals& totals);

  /// The lane for elements of this origin, in a stage that is not keyed. It may be called without the lock.
  std::size_t lane_of(Origin origin) const;

  void push_watermark(std::size_t port, Timestamp time);

  /// Applies control messages, and moves on each idle lane that has nothing to do for them.
  void catch_up();

  /// The stage's steps will be given nothing earlier than this.
  Timestamp input_watermark() const;

  /// The stage will emit nothing earlier than this.
  Timestamp output_watermark() const;

  /// Whether all input is processed and every step is torn down.
  bool has_finished() const;

  /// Whether a lane has more than it should, by size or, in a stream, by the time it will take. The latter keeps
  /// checkpoints, which wait for queues to empty, from waiting long behind a slow step.
  bool is_full(const LaneProgress& lane, bool congested = true) const;
  bool has_full_lane(bool congested) const;

  const PlannedStage& plan;
  std::deque<LaneProgress> lanes;
  std::vector<Seat> seats;
  ParkedRestrictions parked;
  bool draining = false;
  Timestamp seen = kMinTimestamp;       ///< The highest input watermark so far.
  Timestamp announced = kMinTimestamp;  ///< The last watermark sent downstream.
  SteadyTime announced_at{};
  bool complete = false;
  std::optional<std::chrono::duration<double>> time_per_row;  ///< In its latest task.
};

/// Whether any of the stages that must be complete before this one is not.
bool waits_for_others(const PlannedStage& stage, const std::deque<StageProgress>& stages);

}  // namespace millrace::engine

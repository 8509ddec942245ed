#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "engine/lanes/lane.h"
#include "engine/lanes/queued_batch.h"
#include "engine/plan/plan.h"
#include "engine/schedule/lane_mask.h"
#include "engine/schedule/parked_restrictions.h"
#include "engine/schedule/policy.h"

namespace millrace::engine {

/// How the job stood when a task began.
struct TaskContext {
  Timestamp stage_watermark = kMinTimestamp;    ///< What counts as late in the stage.
  Timestamp readers_watermark = kMinTimestamp;  ///< For a view, what all its readers have reached.
  std::optional<Timestamp> script_time{};       ///< The processing time, if a TestStream sets it.
  Epoch epoch = 0;
  bool is_draining = false;
  bool is_last_turn = false;  ///< A source's restriction will not run again in this run of the job.
};

/// What the scheduler gives a worker. Its lanes are the worker's alone until it reports the outcome.
struct Task {
  enum class Kind : std::uint8_t {
    kRestriction,   ///< Run the first restriction of `input`.
    kSharedQueue,   ///< Run `input` through the steps, then more from a queue that other workers take from too.
    kLanes,         ///< Take in what each lane has queued, and fire those that are due.
    kSpill,         ///< Have the lane write some of its state to disk.
    kSnapshot,      ///< Have it write some more of its snapshot.
    kCompact,       ///< Have it merge some of its runs.
    kFinishBundle,  ///< End this worker's bundle.
    kClose,         ///< Do the same, then tear the worker's steps down.
  };

  Kind kind = Kind::kLanes;
  StageId stage = 0;
  LaneMask lanes{};
  std::size_t first_lane = 0;  ///< The lanes are visited from this one on.
  LaneMask due{};              ///< Those that may fire.
  bool has_news = false;       ///< Something that the lane awaits has come, so it fires in any case.
  std::optional<QueuedBatch> input{};
  Timestamp hold = kMinTimestamp;  ///< The stage's watermark stays at or below this meanwhile.
  TaskContext context{};
  SteadyDuration time_allowed = kLiveTaskTime;  ///< It takes no more batches, and fires no more, after this long.

  bool takes_input() const { return kind == Kind::kRestriction || kind == Kind::kSharedQueue || kind == Kind::kLanes; }
  bool is_background() const { return kind == Kind::kSnapshot || kind == Kind::kCompact; }
  bool runs_steps() const { return kind != Kind::kSpill && !is_background(); }
};

/// How a task left its worker and its lanes.
struct Outcome {
  Task task;
  SteadyDuration time{};
  bool has_executor = false;
  bool in_bundle = false;
  std::size_t lanes_visited = 0;  ///< It may have run out of time before the last.
  std::vector<std::pair<std::size_t, LaneStatus>> statuses{};
  std::vector<Residual> residuals{};
  bool has_caught_up = false;  ///< An unbounded source had to wait for input.
};

}  // namespace millrace::engine

#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "engine/plan/job_spec.h"
#include "engine/schedule/back_pressure.h"
#include "engine/schedule/job_control.h"
#include "engine/schedule/progress_tracker.h"
#include "engine/schedule/ready_set.h"
#include "engine/schedule/script_player.h"
#include "engine/schedule/task.h"

namespace millrace::engine {

/// Finds what work a stage has, and cuts tasks from it. It lends each lane to one task at a time.
///
/// A task takes as many of a stage's lanes as make up a worthwhile amount of work. So a stream that deals small batches
/// to many lanes still has few tasks, and their output is whole batches again.
class TaskPicker {
 public:
  TaskPicker(const JobSpec& spec, JobClock& clock, ProgressTracker& progress, const BackPressure& pressure,
             const JobControl& control, const ScriptPlayer& script);

  Offer offer_of(StageId id, SteadyTime now);

  // Each returns nothing if the stage's offer has gone stale.
  std::optional<Task> pick_foreground(std::size_t worker, StageId id, SteadyTime now);
  std::optional<Task> pick_deferred(std::size_t worker, StageId id, SteadyTime now);
  std::optional<Task> pick_background(StageId id);

  /// A task that shortens this lane's queue.
  std::optional<Task> pick_from_lane(StageId id, std::size_t lane, SteadyTime now);

  /// A task for a lane that is not lent out, or for none.
  Task make_task(Task::Kind kind, StageId id, const LaneMask& lanes = {});

  /// Takes the task's lanes back, and learns from its time.
  /// Has the stage's only lane fired, whatever its status says.
  void note_news(StageId id);

  void finish(const Outcome& outcome, SteadyTime now);

  const LaneMask& busy_lanes(StageId id) const { return stages_[id].busy; }

  /// Whether the sources are keeping up with their input, so that latency matters more than throughput.
  bool is_live(SteadyTime now) const;

  /// Whether back pressure keeps this origin's work in the stage from running.
  bool is_held_back(StageId id, Origin origin) const;

 private:
  struct Stage {
    LaneMask busy;
    std::size_t next_lane = 0;      ///< The lanes are served in turn, from this one.
    bool has_news = false;          ///< A side input or an answer that it awaits has come since it last fired.
    bool is_slow = false;           ///< Its latest task took long.
    SteadyTime due_since = kNever;  ///< Some lane has had something to fire ever since.

    // How many lanes one task takes, going by the times of the latest.
    std::size_t lanes_to_absorb = 1;
    std::size_t lanes_to_fire = 1;
  };

  /// What could run in a stage now, among the lanes that are not busy.
  struct Work {
    LaneMask with_input;
    LaneMask due;
    bool can_firing_wait = false;
    bool has_restriction = false;
    SteadyTime deadline = kNever;
  };

  Work find_work(StageId id, SteadyTime now);
  void find_restriction(StageId id, SteadyTime now, Work& work) const;
  void find_firing(StageId id, SteadyTime now, Work& work);
  LaneMask lanes_with_input(StageId id) const;
  LaneMask background_lanes(StageId id) const;
  bool may_emit(StageId id) const;
  bool may_serve_queues(StageId id, SteadyTime now) const;
  SteadyDuration task_time(SteadyTime now) const;
  bool has_last_turns(StageId id) const;
  bool has_full_lane_for(StageId source, Origin origin) const;

  LaneMask home_lanes(std::size_t worker, StageId id) const;
  std::optional<Task> take_restriction(StageId id, SteadyTime now);
  std::optional<Task> take_input(StageId id, const LaneMask& lanes, const LaneMask& due, const LaneMask& preferred);

  const JobSpec& spec_;
  JobClock& clock_;
  ProgressTracker& progress_;
  const BackPressure& pressure_;
  const JobControl& control_;
  const ScriptPlayer& script_;
  std::vector<Stage> stages_;
  Origin last_origin_ = kRestoredOrigin;
  std::optional<SteadyTime> caught_up_at_;  // When a source last had to wait for input.
};

}  // namespace millrace::engine

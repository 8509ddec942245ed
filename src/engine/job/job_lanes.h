#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "engine/lanes/lane.h"
#include "engine/lanes/view_lane.h"
#include "engine/plan/job_spec.h"
#include "engine/schedule/scheduler.h"
#include "engine/schedule/stage_queues.h"

namespace millrace::engine {

/// Runs `save`, which writes some of a step's state, and puts a failure in that step's name.
template <class Save>
void save_state_of(const graph::Step& step, const Save& save) {
  try {
    save();
  } catch (...) {
    throw step.error("cannot save its state: " + detail::current_exception_message());
  }
}

/// The state of every stage that has any. A lane may be used only by the thread that the scheduler has lent it to, or
/// while no task runs.
class JobLanes {
 public:
  JobLanes(const JobSpec& spec, JobQueues& queues);

  /// Empty for a stage that has no state.
  const std::vector<std::unique_ptr<Lane>>& of(StageId stage) const { return lanes_[stage]; }

  /// The lane that owns a key group of a keyed stage.
  std::size_t index_of(StageId stage, std::size_t key_group) const;
  KeyGroupLane& key_group_lane(StageId stage, std::size_t index) const { return *key_group_lanes_[stage][index]; }

  /// Any thread may read a view.
  const ViewLane& view(graph::StepId step) const { return *views_[step]; }

  LaneStatuses statuses() const;

  /// Frees all state. If the job has succeeded, what it has collected is kept.
  void release(bool has_succeeded);
  const void* collected(graph::StepId step) const { return collected_[step].get(); }

 private:
  void add_lane(StageId id);

  const JobSpec& spec_;
  std::vector<std::vector<std::unique_ptr<Lane>>> lanes_;
  std::vector<std::vector<KeyGroupLane*>> key_group_lanes_;
  std::vector<const ViewLane*> views_;
  std::vector<std::shared_ptr<const void>> collected_;
};

}  // namespace millrace::engine

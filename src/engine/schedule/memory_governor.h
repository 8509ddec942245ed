#pragma once

#include <optional>
#include <vector>

#include "engine/plan/job_spec.h"
#include "engine/schedule/progress_tracker.h"
#include "engine/schedule/task_picker.h"

namespace millrace::engine {

/// Keeps the lanes' state within its share of the memory limit, by having the largest lanes spill.
class MemoryGovernor {
 public:
  explicit MemoryGovernor(const JobSpec& spec);

  /// Empty while the state fits, which takes no search to tell.
  std::optional<Task> pick_spill(const ProgressTracker& progress, TaskPicker& picker) const;

 private:
  const Budget& budget_;
  std::vector<StageId> stages_with_state_;
};

}  // namespace millrace::engine

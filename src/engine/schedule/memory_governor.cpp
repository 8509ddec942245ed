#include "engine/schedule/memory_governor.h"

#include <algorithm>

namespace millrace::engine {

MemoryGovernor::MemoryGovernor(const JobSpec& spec) : budget_(spec.budget()) {
  for (StageId id = 0; id < spec.plan().stages.size(); ++id) {
    if (spec.stage(id).has_state()) stages_with_state_.push_back(id);
  }
}

std::optional<Task> MemoryGovernor::pick_spill(const ProgressTracker& progress, TaskPicker& picker) const {
  // However much cannot spill, it leaves the rest a share, without which that would spill row by row.
  const std::size_t allowed = budget_.state_bytes - std::min(progress.pinned_bytes(), budget_.state_bytes * 3 / 4);
  if (progress.state_bytes() <= allowed) return std::nullopt;

  StageId largest_stage = 0;
  std::size_t largest_lane = 0;
  std::size_t largest = 0;
  std::size_t holders = 0;
  for (const StageId id : stages_with_state_) {
    if (progress[id].lanes.bytes() == 0) continue;
    const std::vector<std::size_t>& bytes = progress[id].lanes.bytes_by_lane();
    for (std::size_t lane = 0; lane < bytes.size(); ++lane) {
      if (bytes[lane] != 0) ++holders;
      if (bytes[lane] <= largest || picker.busy_lanes(id).contains(lane)) continue;
      largest = bytes[lane];
      largest_stage = id;
      largest_lane = lane;
    }
  }
  // If only small lanes are idle, the excess is in a busy one, which will be spilled when it is free.
  if (largest * 4 * holders <= allowed) return std::nullopt;
  return picker.make_task(Task::Kind::kSpill, largest_stage, LaneMask::of(largest_lane));
}

}  // namespace millrace::engine

#include "engine/schedule/back_pressure.h"

#include <algorithm>
#include <utility>

namespace millrace::engine {

void BackPressure::update(StageId id, bool is_full, bool is_waiting, StageSet& changed) {
  Stage& stage = stages_[id];
  if (stage.is_full == is_full && stage.is_waiting == is_waiting) return;
  const bool was_blocked = stage.is_full && stage.is_waiting;
  const bool is_blocked = is_full && is_waiting;
  stage.is_full = is_full;
  stage.is_waiting = is_waiting;

  if (is_blocked != was_blocked) {
    for (const StageId prerequisite : plan_.stages[id].prerequisites) {
      std::size_t& needed_by = stages_[prerequisite].needed_by;
      needed_by = is_blocked ? needed_by + 1 : needed_by - 1;
      reassess(prerequisite, changed);
    }
  }
  reassess(id, changed);
  for (const StageId producer : plan_.stages[id].producers) reassess(producer, changed);
}

bool BackPressure::holds_back_by_origin(StageId source, StageId target) const {
  return plan_.stages[source].is_unbounded_source && plan_.stages[target].keeps_order &&
         !plan_.stages[target].publishes && flow(target) == Flow::kFree;
}

Flow BackPressure::find_flow(StageId id) const {
  if (stages_[id].is_waiting) return Flow::kStalled;
  Flow found = Flow::kFree;
  for (const PlannedStage::Port& port : plan_.stages[id].targets) {
    if (!stages_[port.stage].is_full || holds_back_by_origin(id, port.stage)) continue;
    const bool can_drain = !plan_.stages[port.stage].emits_on_input() || flow(port.stage) != Flow::kStalled;
    if (can_drain) {
      found = std::max(found, Flow::kThrottled);
    } else if (stages_[id].needed_by == 0) {
      found = Flow::kStalled;
    }
  }
  return found;
}

void BackPressure::reassess(StageId id, StageSet& changed) {
  const Flow found = find_flow(id);
  if (std::exchange(stages_[id].flow, found) == found) return;
  changed.insert(id);
  for (const StageId producer : plan_.stages[id].producers) {
    // What is held back by origin depends on this stage's flow too, so the producer is looked at in any case.
    changed.insert(producer);
    reassess(producer, changed);
  }
}

}  // namespace millrace::engine

#include "engine/schedule/back_pressure.h"

#include <algorithm>

namespace millrace::engine {

void assess_flow(const Plan& plan, const std::deque<StageProgress>& stages, Pressure pressure,
                 std::vector<Flow>& flows) {
  flows.assign(stages.size(), Flow::kFree);
  for (StageId id = 0; id < stages.size(); ++id) {
    if (waits_for_others(plan.stages[id], stages)) flows[id] = Flow::kStalled;
  }
  const bool congested = pressure == Pressure::kBySize;
  if (pressure == Pressure::kIgnored || (!congested && !plan.streaming)) return;

  std::vector<bool> needed(stages.size());
  for (StageId id = 0; id < stages.size(); ++id) {
    if (flows[id] != Flow::kStalled || !stages[id].has_full_lane(congested)) continue;
    for (const StageId prerequisite : plan.stages[id].prerequisites) needed[prerequisite] = true;
  }
  for (auto id = plan.order.rbegin(); id != plan.order.rend(); ++id) {
    for (const PlannedStage::Port& target : plan.stages[*id].targets) {
      if (!stages[target.stage].has_full_lane(congested)) continue;
      // There the scheduler holds back only the restrictions whose own lanes are full.
      if (plan.stages[*id].root == Root::kSplittable && plan.stages[*id].has_ordered_output &&
          plan.stages[target.stage].keeps_order && flows[target.stage] == Flow::kFree)
        continue;
      if (!plan.stages[target.stage].emits_on_input() || flows[target.stage] != Flow::kStalled) {
        flows[*id] = std::max(flows[*id], Flow::kThrottled);
      } else if (!needed[*id]) {
        flows[*id] = Flow::kStalled;
      }
    }
  }
}

}  // namespace millrace::engine

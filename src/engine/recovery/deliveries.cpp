#include "engine/recovery/deliveries.h"

#include <algorithm>
#include <utility>

namespace millrace::engine {

Deliveries::Deliveries(const Plan& plan) : plan_(plan), publishers_after_(plan.stages.size()) {
  for (auto id = plan.order.rbegin(); id != plan.order.rend(); ++id) {
    for (const PlannedStage::Port& target : plan.stages[*id].targets) {
      const std::uint64_t count = publishers_after_[target.stage] + (plan.stages[target.stage].publishes ? 1 : 0);
      publishers_after_[*id] = std::max(publishers_after_[*id], count);
    }
  }
}

void Deliveries::add(Awaited awaited) {
  const std::scoped_lock lock(mutex_);
  awaited_.push_back(std::move(awaited));
}

bool Deliveries::empty() const {
  const std::scoped_lock lock(mutex_);
  return awaited_.empty();
}

runner::Callbacks Deliveries::take_delivered(Scheduler& scheduler, std::uint64_t checkpoint) {
  // Of each stage and all that follow it. In a pause, only a stage that waits for others has input that it could take.
  std::vector<Timestamp> watermarks(plan_.stages.size());
  std::vector<bool> is_stalled(plan_.stages.size());
  for (auto id = plan_.order.rbegin(); id != plan_.order.rend(); ++id) {
    watermarks[*id] = scheduler.stage(*id).announced;
    is_stalled[*id] = waits_for_others(plan_.stages[*id], scheduler.stages());
    for (const PlannedStage::Port& target : plan_.stages[*id].targets) {
      watermarks[*id] = std::min(watermarks[*id], watermarks[target.stage]);
      is_stalled[*id] = is_stalled[*id] || is_stalled[target.stage];
    }
  }

  const std::scoped_lock lock(mutex_);
  runner::Callbacks delivered;
  for (Awaited& each : std::exchange(awaited_, {})) {
    const bool is_published = checkpoint == 0 || checkpoint >= each.checkpoint + publishers_after_[each.source];
    if (is_published && !is_stalled[each.source] && (!each.through || watermarks[each.source] > *each.through)) {
      delivered.push_back(std::move(each.finalize));
    } else {
      awaited_.push_back(std::move(each));
    }
  }
  return delivered;
}

runner::Callbacks Deliveries::take_all() {
  const std::scoped_lock lock(mutex_);
  runner::Callbacks all;
  for (Awaited& each : std::exchange(awaited_, {})) all.push_back(std::move(each.finalize));
  return all;
}

}  // namespace millrace::engine

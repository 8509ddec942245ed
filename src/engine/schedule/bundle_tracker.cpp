#include "engine/schedule/bundle_tracker.h"

#include "engine/schedule/policy.h"

namespace millrace::engine {

BundleTracker::BundleTracker(const Plan& plan, std::size_t workers)
    : upstream_first_(plan.order), workers_(workers, {StageSet(upstream_first_), StageSet(upstream_first_)}) {}

void BundleTracker::finish(std::size_t worker, const Outcome& outcome) {
  if (!outcome.task.runs_steps()) return;
  workers_[worker].open.set(outcome.task.stage, outcome.in_bundle);
  if (!outcome.has_executor) workers_[worker].to_close.erase(outcome.task.stage);
}

void BundleTracker::close_if_done(StageId id, const StageProgress& stage, WorkerParking& parking, Wakeups& wakeups) {
  if (stage.input != kMaxTimestamp) return;
  for (const StageInstance& instance : stage.instances) {
    if (!instance.has_executor) continue;
    workers_[instance.worker].to_close.insert(id);
    parking.wake(instance.worker, wakeups);
  }
}

std::optional<StageId> BundleTracker::bundle_to_end(std::size_t worker, StageId next, const ProgressTracker& progress,
                                                    SteadyTime now) const {
  return workers_[worker].open.find([&](StageId id) {
    const StageInstance& instance = *progress[id].instance_of(worker);
    const bool has_more_to_publish = progress[id].plan.publishes && !progress[id].queues.ready().empty();
    if (has_more_to_publish && now - instance.bundle_start < kLongestPublishingBundle) return false;
    if (id != next) return true;
    return instance.bundle_hold < progress[id].input || now - instance.bundle_start > kLongestBundle;
  });
}

}  // namespace millrace::engine

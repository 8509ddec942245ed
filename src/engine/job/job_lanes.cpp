#include "engine/job/job_lanes.h"

#include <utility>

#include "engine/lanes/async_lane.h"
#include "engine/lanes/awaiting_lane.h"
#include "engine/lanes/deferring_lane.h"
#include "engine/lanes/grouping_lane.h"
#include "engine/lanes/key_group_sorter.h"
#include "engine/lanes/keyed_lane.h"

namespace millrace::engine {
namespace {

std::unique_ptr<KeyGroupLane> make_key_group_lane(const JobSpec& spec, StageId id) {
  const graph::Step& head = spec.head_of(id);
  const state::SpillLimits& limits = spec.budget().spill;
  if (spec.stage(id).root == Root::kGrouping)
    return std::make_unique<GroupingLane>(*head.as<graph::GroupByKey>().grouping, limits);
  if (!spec.plan().streaming && !spec.takes_checkpoints() && DeferringLane::can_run(spec.graph(), head))
    return std::make_unique<DeferringLane>(spec.graph(), head, limits);
  return std::make_unique<KeyedLane>(*head.keyed_logic(), limits);
}

}  // namespace

JobLanes::JobLanes(const JobSpec& spec, JobQueues& queues)
    : spec_(spec),
      lanes_(spec.plan().stages.size()),
      key_group_lanes_(lanes_.size()),
      views_(spec.graph().steps.size()),
      collected_(views_.size()) {
  // In this order, a view is made before the lanes that wait for it.
  for (const StageId id : spec.plan().order) {
    while (spec.stage(id).has_state() && lanes_[id].size() < queues[id].lane_count()) add_lane(id);
  }
}

void JobLanes::add_lane(StageId id) {
  const PlannedStage& stage = spec_.stage(id);
  if (stage.is_keyed()) {
    std::unique_ptr<KeyGroupLane> lane = make_key_group_lane(spec_, id);
    key_group_lanes_[id].push_back(lane.get());
    lanes_[id].push_back(std::move(lane));
  } else if (stage.root == Root::kView) {
    auto view = std::make_unique<ViewLane>(spec_.graph(), spec_.head_of(id), stage.reader_lateness,
                                           spec_.takes_checkpoints(), spec_.budget());
    views_[stage.head] = view.get();
    lanes_[id].push_back(std::move(view));
  } else if (stage.root == Root::kAsync) {
    lanes_[id].push_back(std::make_unique<AsyncLane>(*spec_.head_of(id).async_logic()));
  } else {
    std::vector<const ViewLane*> views;
    views.reserve(stage.watched.size());
    for (const StageId view : stage.watched) views.push_back(views_[spec_.stage(view).head]);
    lanes_[id].push_back(std::make_unique<AwaitingLane>(spec_.graph().collections[stage.spec.input], std::move(views),
                                                        stage.orders_windows));
  }
}

std::size_t JobLanes::index_of(StageId stage, std::size_t key_group) const {
  const std::size_t count = lanes_[stage].size();
  std::size_t lane = 0;
  while (lane + 1 < count && first_key_group(lane + 1, count) <= key_group) ++lane;
  return lane;
}

LaneStatuses JobLanes::statuses() const {
  LaneStatuses statuses(lanes_.size());
  for (StageId id = 0; id < lanes_.size(); ++id) {
    statuses[id].reserve(lanes_[id].size());
    for (const std::unique_ptr<Lane>& lane : lanes_[id]) statuses[id].push_back(lane->status());
  }
  return statuses;
}

void JobLanes::release(bool has_succeeded) {
  for (const graph::Step& step : spec_.graph().steps) {
    if (has_succeeded && step.is_collected()) collected_[step.id] = views_[step.id]->contents({});
  }
  lanes_.clear();
}

}  // namespace millrace::engine

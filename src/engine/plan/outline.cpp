#include "engine/plan/outline.h"

#include <algorithm>
#include <set>

namespace millrace::engine {
namespace {

std::string_view start_of(const graph::Step& head, const PlannedStage& stage) {
  switch (stage.root) {
    case Root::kSplittable:
      return head.is_unbounded_source() ? "unbounded source" : "source, read in pieces";
    case Root::kGrouping:
      return "exchange by key, then grouping";
    case Root::kKeyed:
      return "exchange by key, then state and timers";
    case Root::kAwaiting:
      return "waits for side inputs";
    case Root::kAsync:
      return "waits for its calls";
    case Root::kView:
      return head.is_collected() ? "collected in memory" : "side input, held in memory";
    case Root::kQueue:
      break;
  }
  if (stage.publishes) return "publishes, once its input is final";
  return stage.producers.empty() ? "start" : "queue";
}

}  // namespace

runner::Outline outline_of(const graph::Graph& graph, const Plan& plan) {
  std::vector<std::size_t> place_of(plan.order.size());
  for (std::size_t place = 0; place < plan.order.size(); ++place) place_of[plan.order[place]] = place;
  const auto places_of = [&place_of](const std::vector<StageId>& ids) {
    std::set<std::size_t> places;
    for (const StageId id : ids) places.insert(place_of[id]);
    return std::vector(places.begin(), places.end());
  };
  runner::Outline outline;
  for (const StageId id : plan.order) {
    const PlannedStage& stage = plan.stages[id];
    std::vector<graph::StepId> steps = stage.spec.steps;
    if (stage.root != Root::kAwaiting && std::ranges::count(steps, stage.head) == 0)
      steps.insert(steps.begin(), stage.head);
    outline.push_back(
        {start_of(graph.steps[stage.head], stage), stage.head, std::move(steps), places_of(stage.producers),
         places_of(stage.root == Root::kAwaiting ? stage.watched : stage.awaited), stage.streaming, stage.has_state()});
  }
  return outline;
}

}  // namespace millrace::engine

#include "engine/plan/lineage.h"

#include <algorithm>
#include <vector>

namespace millrace::engine {
namespace {

/// `start`, and all that is reached from it through the stages that `next` lists for each.
template <class Next>
std::set<StageId> reach_from(StageId start, const Next& next) {
  std::set<StageId> reached{start};
  std::vector<StageId> pending{start};
  while (!pending.empty()) {
    const StageId id = pending.back();
    pending.pop_back();
    for (const StageId other : next(id)) {
      if (reached.insert(other).second) pending.push_back(other);
    }
  }
  return reached;
}

bool reads_view(const graph::Graph& graph, const PlannedStage& reader, const PlannedStage& view) {
  return view.root == Root::kView && std::ranges::any_of(reader.spec.steps, [&](graph::StepId step) {
           return std::ranges::count(graph.steps[step].side_inputs, view.head) != 0;
         });
}

}  // namespace

std::set<StageId> downstream_of(const Plan& plan, StageId stage) {
  return reach_from(stage, [&plan](StageId id) {
    std::vector<StageId> targets;
    for (const PlannedStage::Port& target : plan.stages[id].targets) targets.push_back(target.stage);
    return targets;
  });
}

std::set<StageId> impulses_of(const graph::Graph& graph, const Plan& plan, StageId stage) {
  std::set<StageId> found = reach_from(stage, [&plan](StageId id) { return plan.stages[id].producers; });
  std::erase_if(found, [&](StageId id) { return !graph.steps[plan.stages[id].head].is<graph::Impulse>(); });
  return found;
}

std::set<StageId> bounded_part_of(const graph::Graph& graph, const Plan& plan, StageId stage) {
  const auto takes_from = [&](StageId reader, StageId other) {
    return std::ranges::count(plan.stages[reader].producers, other) != 0 ||
           reads_view(graph, plan.stages[reader], plan.stages[other]);
  };
  return reach_from(stage, [&](StageId id) {
    std::vector<StageId> neighbours;
    for (StageId other = 0; other < plan.stages.size(); ++other) {
      if (!plan.stages[other].streaming && (takes_from(id, other) || takes_from(other, id)))
        neighbours.push_back(other);
    }
    return neighbours;
  });
}

std::string source_name(const std::string& impulse) {
  constexpr std::string_view kEnding = "/Impulse";
  return impulse.ends_with(kEnding) ? impulse.substr(0, impulse.size() - kEnding.size()) : impulse;
}

}  // namespace millrace::engine

#include "engine/plan.h"

#include <algorithm>
#include <utility>

namespace millrace::engine {
namespace {

using graph::CollectionId;
using graph::Step;
using graph::StepKind;

class Planner {
 public:
  explicit Planner(const graph::Graph& graph)
      : graph_(graph), sources_(graph.collections.size()), stage_of_view_(graph.steps.size()) {}

  Plan plan() && {
    for (const Step& step : graph_.steps) place(step);
    hold_back_publishing();
    std::vector<StageId> all;
    for (PlannedStage& stage : plan_.stages) {
      stage.prerequisites = with_dependencies(stage.awaited);
      all.push_back(all.size());
    }
    plan_.order = with_dependencies(all);
    return std::move(plan_);
  }

 private:
  /// Where some of a collection's elements are emitted. Only a Flatten's output has several.
  struct Source {
    StageId stage;
    CollectionId collection;
  };

  void place(const Step& step) {
    switch (step.kind) {
      case StepKind::kParDo:
      case StepKind::kWindowInto:
        return place_in_stage(step);
      case StepKind::kView:
        stage_of_view_[step.id] = add_stage(step, Root::kView, step.inputs.front());
        return;
      case StepKind::kFlatten:
        if (feeds_only_queues(step.outputs.front())) return bypass(step);
        [[fallthrough]];
      case StepKind::kImpulse:
      case StepKind::kReshuffle:
      case StepKind::kGroupByKey:
        const Root root = step.kind == StepKind::kGroupByKey ? Root::kGrouping : Root::kQueue;
        sources_[step.outputs.front()] = {{add_stage(step, root, step.outputs.front()), step.outputs.front()}};
    }
  }

  void place_in_stage(const Step& step) {
    StageId id = sources_[step.inputs.front()].front().stage;
    if (!can_fuse(step, id))
      id = add_stage(step, step.splittable ? Root::kSplittable : Root::kQueue, step.inputs.front());
    PlannedStage& stage = plan_.stages[id];
    stage.spec.steps.push_back(step.id);
    for (const graph::StepId view : step.side_inputs) stage.awaited.push_back(stage_of_view_[view]);
    for (const CollectionId output : step.outputs) sources_[output] = {{id, output}};
  }

  /// A step with side inputs makes its whole stage wait for them, which spares buffering its main input. That cannot
  /// be if they come from the stage itself, nor from publishing, which waits for the stage.
  bool can_fuse(const Step& step, StageId into) const {
    if (step.splittable || step.stable_input || publishes(into)) return false;
    std::vector<StageId> views;
    views.reserve(step.side_inputs.size());
    for (const graph::StepId view : step.side_inputs) views.push_back(stage_of_view_[view]);
    return std::ranges::none_of(with_dependencies(views), [&](StageId id) { return id == into || publishes(id); });
  }

  StageId add_stage(const Step& head, Root root, CollectionId entry) {
    const StageId id = plan_.stages.size();
    PlannedStage stage{.root = root, .head = head.id, .spec = {.input = entry}};
    stage.queued_type = graph_.collections[head.inputs.empty() ? entry : head.inputs.front()].type;
    for (const CollectionId input : head.inputs) {
      for (const Source& source : sources_[input]) {
        plan_.stages[source.stage].spec.exits.push_back({source.collection, head.id});
        plan_.stages[source.stage].targets.push_back({id, stage.producers.size()});
        stage.producers.push_back(source.stage);
      }
    }
    plan_.stages.push_back(std::move(stage));
    return id;
  }

  bool feeds_only_queues(CollectionId collection) const {
    return std::ranges::none_of(graph_.collections[collection].consumers, [&](graph::StepId consumer) {
      const StepKind kind = graph_.steps[consumer].kind;
      return kind == StepKind::kParDo || kind == StepKind::kWindowInto;
    });
  }

  /// A queue takes several producers anyway, so such a Flatten needs none of its own.
  void bypass(const Step& flatten) {
    std::vector<Source>& merged = sources_[flatten.outputs.front()];
    for (const CollectionId input : flatten.inputs)
      merged.insert(merged.end(), sources_[input].begin(), sources_[input].end());
  }

  bool publishes(StageId id) const { return graph_.steps[plan_.stages[id].head].stable_input; }

  void hold_back_publishing() {
    std::vector<StageId> independent;
    for (StageId id = 0; id < plan_.stages.size(); ++id) {
      if (std::ranges::none_of(with_dependencies({id}), [&](StageId each) { return publishes(each); })) {
        independent.push_back(id);
      }
    }
    for (StageId id = 0; id < plan_.stages.size(); ++id) {
      if (!publishes(id)) continue;
      PlannedStage& stage = plan_.stages[id];
      stage.awaited.insert(stage.awaited.end(), independent.begin(), independent.end());
      stage.awaited.insert(stage.awaited.end(), stage.producers.begin(), stage.producers.end());
    }
  }

  /// `roots` and all that they read from or wait for, each after its own dependencies.
  std::vector<StageId> with_dependencies(const std::vector<StageId>& roots) const {
    std::vector<StageId> order;
    std::vector<bool> seen(plan_.stages.size());
    for (const StageId root : roots) visit(root, seen, order);
    return order;
  }

  void visit(StageId id, std::vector<bool>& seen, std::vector<StageId>& order) const {
    if (seen[id]) return;
    seen[id] = true;
    for (const StageId producer : plan_.stages[id].producers) visit(producer, seen, order);
    for (const StageId awaited : plan_.stages[id].awaited) visit(awaited, seen, order);
    order.push_back(id);
  }

  const graph::Graph& graph_;
  Plan plan_;
  std::vector<std::vector<Source>> sources_;
  std::vector<StageId> stage_of_view_;
};

}  // namespace

Plan plan_stages(const graph::Graph& graph) { return Planner(graph).plan(); }

}  // namespace millrace::engine

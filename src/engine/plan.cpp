#include "engine/plan.h"

#include <algorithm>
#include <utility>

#include "millrace/stage/grouping.h"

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
    plan_.streaming = graph_.is_unbounded();
    if (!plan_.streaming) hold_back_publishing();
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

  static bool runs_within_stage(const Step& step) {
    return step.keyed || step.kind == StepKind::kParDo || step.kind == StepKind::kWindowInto ||
           step.kind == StepKind::kSplitLate;
  }

  void place(const Step& step) {
    std::vector<Source> sources;
    for (const CollectionId input : step.inputs)
      sources.insert(sources.end(), sources_[input].begin(), sources_[input].end());
    if (runs_within_stage(step)) return place_in_stage(step, std::move(sources));
    if (step.kind == StepKind::kView) {
      stage_of_view_[step.id] = add_stage(step, Root::kView, step.inputs.front(), sources);
      return;
    }
    const CollectionId output = step.outputs.front();
    // A queue takes several producers anyway, so a Flatten before one needs none of its own.
    if (step.kind != StepKind::kFlatten || !feeds_only_queues(output)) {
      sources = {{add_stage(step, step.kind == StepKind::kGroupByKey ? Root::kGrouping : Root::kQueue, output, sources),
                  output}};
    }
    sources_[output] = std::move(sources);
  }

  void place_in_stage(const Step& step, std::vector<Source> sources) {
    const CollectionId input = step.inputs.front();
    std::vector<StageId> bounded_views;
    std::vector<StageId> unbounded_views;
    for (const graph::StepId view : step.side_inputs) {
      (plan_.stages[stage_of_view_[view]].streaming ? unbounded_views : bounded_views).push_back(stage_of_view_[view]);
    }
    if (!unbounded_views.empty()) {
      sources = {{add_stage(step, Root::kAwaiting, input, sources), input}};
      plan_.stages.back().watched = unbounded_views;
      plan_.stages.back().orders_windows = reaches_state_in_other_windows(step, false);
      for (const StageId view : unbounded_views) plan_.stages[view].watchers.push_back(sources.front().stage);
    }

    const bool fuses = !step.keyed && can_fuse(step, sources.front().stage, bounded_views);
    const Root own_root = step.splittable ? Root::kSplittable : Root::kQueue;
    const StageId id =
        fuses ? sources.front().stage : add_stage(step, step.keyed ? Root::kKeyed : own_root, input, sources);
    PlannedStage& stage = plan_.stages[id];
    stage.publishes = stage.publishes || step.stable_input;
    stage.spec.steps.push_back(step.id);
    stage.awaited.insert(stage.awaited.end(), bounded_views.begin(), bounded_views.end());
    for (const StageId view : unbounded_views) {
      plan_.stages[view].readers.push_back(id);
      plan_.stages[view].reader_lateness =
          std::max(plan_.stages[view].reader_lateness, graph_.collections[input].windowing.lateness());
    }
    for (const CollectionId output : step.outputs) sources_[output] = {{id, output}};
  }

  /// A step with bounded side inputs makes its whole stage wait for them, which spares buffering its main input. That
  /// cannot be if they come from the stage itself, nor from publishing, which waits for the stage.
  bool can_fuse(const Step& step, StageId into, const std::vector<StageId>& views) const {
    if (step.splittable || step.stable_input || publishes(into) || plan_.stages[into].root == Root::kAwaiting)
      return false;
    return std::ranges::none_of(with_dependencies(views), [&](StageId id) { return id == into || publishes(id); });
  }

  StageId add_stage(const Step& head, Root root, CollectionId entry, const std::vector<Source>& sources) {
    const StageId id = plan_.stages.size();
    PlannedStage stage{.root = root,
                       .head = head.id,
                       .spec = {.input = entry, .makes_input = graph_.collections[entry].producer == head.id}};
    stage.queued_type = graph_.collections[head.inputs.empty() ? entry : head.inputs.front()].type;
    stage.streaming = head.unbounded || graph_.collections[entry].unbounded || root == Root::kAwaiting;
    for (const Source& source : sources) {
      plan_.stages[source.stage].spec.exits.push_back({source.collection, head.id});
      plan_.stages[source.stage].targets.push_back({id, stage.producers.size()});
      stage.producers.push_back(source.stage);
    }
    note_order(stage, head);
    plan_.stages.push_back(std::move(stage));
    return id;
  }

  void note_order(PlannedStage& stage, const Step& head) const {
    const bool has_ordered_input =
        std::ranges::any_of(stage.producers, [this](StageId id) { return plan_.stages[id].has_ordered_output; });
    // A Reshuffle is there to spread elements over the workers.
    stage.keeps_order = stage.root == Root::kQueue && has_ordered_input && head.kind != StepKind::kReshuffle;
    stage.has_ordered_output = stage.keeps_order || (stage.root == Root::kAwaiting && has_ordered_input) ||
                               (stage.root == Root::kSplittable && head.unbounded) ||
                               (stage.is_keyed() && stage.streaming);
  }

  /// Whether the next keyed step on some path from `step` is a stateful DoFn, with a change of windows on the way.
  bool reaches_state_in_other_windows(const Step& step, bool has_other_windows) const {
    if (step.kind == StepKind::kGroupByKey || step.kind == StepKind::kReshuffle) return false;
    if (step.keyed) return has_other_windows;
    has_other_windows = has_other_windows || (step.kind == StepKind::kWindowInto && !step.keeps_windows);
    return std::ranges::any_of(step.outputs, [&](CollectionId output) {
      return std::ranges::any_of(graph_.collections[output].consumers, [&](graph::StepId consumer) {
        return reaches_state_in_other_windows(graph_.steps[consumer], has_other_windows);
      });
    });
  }

  bool feeds_only_queues(CollectionId collection) const {
    return std::ranges::none_of(graph_.collections[collection].consumers, [&](graph::StepId consumer) {
      return runs_within_stage(graph_.steps[consumer]) && !graph_.steps[consumer].keyed;
    });
  }

  bool publishes(StageId id) const { return plan_.stages[id].publishes; }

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
    for (const StageId watched : plan_.stages[id].watched) visit(watched, seen, order);
    order.push_back(id);
  }

  const graph::Graph& graph_;
  Plan plan_;
  std::vector<std::vector<Source>> sources_;
  std::vector<StageId> stage_of_view_;
};

}  // namespace

Plan plan_stages(const graph::Graph& graph) { return Planner(graph).plan(); }

const stage::KeyCodec& keys_of(const graph::Graph& graph, const PlannedStage& stage) {
  const graph::StepLogic& logic = *graph.steps[stage.head].logic;
  if (stage.root == Root::kKeyed) return static_cast<const stage::KeyedLogic&>(logic).keys();
  return static_cast<const stage::GroupingLogic&>(logic).keys();
}

}  // namespace millrace::engine

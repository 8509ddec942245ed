#include "engine/plan/plan.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "millrace/stage/async_operator.h"
#include "millrace/stage/grouping.h"

namespace millrace::engine {
namespace {

/// A bounded job publishes only once everything else has succeeded.
void hold_back_publishing(std::vector<stage::FusedStage>& stages) {
  std::vector<StageId> independent;
  for (StageId id = 0; id < stages.size(); ++id) {
    if (!stages[id].follows_publishing) independent.push_back(id);
  }
  for (stage::FusedStage& stage : stages) {
    if (!stage.publishes) continue;
    stage.awaited.insert(stage.awaited.end(), independent.begin(), independent.end());
    stage.awaited.insert(stage.awaited.end(), stage.producers.begin(), stage.producers.end());
  }
}

/// Whether the next keyed step on some path from `step` is a stateful DoFn, with a change of windows on the way.
bool reaches_state_in_other_windows(const graph::Graph& graph, const graph::Step& step, bool has_other_windows) {
  if (step.is<graph::GroupByKey>() || step.is<graph::Reshuffle>()) return false;
  if (step.keyed_logic() != nullptr) return has_other_windows;
  has_other_windows = has_other_windows || step.assigns_windows();
  return std::ranges::any_of(step.outputs, [&](graph::CollectionId output) {
    return std::ranges::any_of(graph.collections[output].consumers, [&](graph::StepId consumer) {
      return reaches_state_in_other_windows(graph, graph.steps[consumer], has_other_windows);
    });
  });
}

/// The stage's producers must have been through this already.
void note_order(PlannedStage& stage, const graph::Graph& graph, const Plan& plan) {
  const graph::Step& head = graph.steps[stage.head];
  const bool has_ordered_input =
      std::ranges::any_of(stage.producers, [&plan](StageId id) { return plan.stages[id].has_ordered_output; });
  // A Reshuffle is there to spread elements over the workers.
  stage.keeps_order = stage.root == Root::kQueue && has_ordered_input && !head.is<graph::Reshuffle>();
  const bool passes_order_on =
      stage.root == Root::kAwaiting || (stage.root == Root::kAsync && head.async_logic()->options().keeps_order);
  stage.has_ordered_output = stage.keeps_order || (passes_order_on && has_ordered_input) || stage.is_unbounded_source ||
                             (stage.is_keyed() && stage.streaming);
  stage.orders_windows = stage.root == Root::kAwaiting && reaches_state_in_other_windows(graph, head, false);
}

/// Tells each unbounded view which stages wait for it and which read it.
void link_views(const graph::Graph& graph, Plan& plan) {
  for (StageId id = 0; id < plan.stages.size(); ++id) {
    const PlannedStage& awaiting = plan.stages[id];
    for (const StageId watched : awaiting.watched) {
      PlannedStage& view = plan.stages[watched];
      view.watchers.push_back(id);
      view.readers.push_back(awaiting.targets.front().stage);
      view.reader_lateness =
          std::max(view.reader_lateness, graph.collections[awaiting.spec.input].windowing.lateness());
    }
  }
}

}  // namespace

Plan plan_stages(const graph::Graph& graph) {
  Plan plan{.streaming = graph.is_unbounded(),
            .is_scripted = std::ranges::any_of(graph.steps, &graph::Step::is<graph::TestStream>)};
  std::vector<stage::FusedStage> fused = stage::fuse_steps(
      graph, {.runs_triggers = true, .merges_inputs = true, .delays_stages = true, .keeps_calls = true});
  if (!plan.streaming) hold_back_publishing(fused);

  plan.stages.reserve(fused.size());
  for (const stage::FusedStage& each : fused) {
    const graph::Step& head = graph.steps[each.head];
    PlannedStage stage{each};
    stage.queued_type = graph.collections[head.inputs.empty() ? stage.spec.input : head.inputs.front()].type;
    stage.prerequisites = with_dependencies(fused, stage.awaited);
    stage.is_unbounded_source = stage.root == Root::kSplittable && head.is_unbounded_source();
    stage.streaming =
        stage.is_unbounded_source || graph.collections[stage.spec.input].unbounded || stage.root == Root::kAwaiting;
    stage.uses_bundles = std::ranges::any_of(
        stage.spec.steps, [&graph](graph::StepId step) { return graph.steps[step].traits().uses_bundles; });
    note_order(stage, graph, plan);
    plan.stages.push_back(std::move(stage));
  }
  link_views(graph, plan);
  for (PlannedStage& stage : plan.stages) {
    const auto is_keyed_step = [&plan](const auto& port) { return plan.stages[port.stage].root == Root::kKeyed; };
    stage.hands_on_each_task =
        stage.streaming || (stage.root == Root::kKeyed && std::ranges::any_of(stage.targets, is_keyed_step));
  }

  std::vector<StageId> all(fused.size());
  std::iota(all.begin(), all.end(), 0);
  plan.order = with_dependencies(fused, all);
  return plan;
}

StageId Plan::stage_of(graph::StepId step) const {
  const auto runs_it = [step](const PlannedStage& stage) { return std::ranges::count(stage.spec.steps, step) != 0; };
  return static_cast<StageId>(std::ranges::find_if(stages, runs_it) - stages.begin());
}

std::vector<StageId> Plan::sources_of(StageId id) const {
  std::vector<StageId> sources;
  std::vector<bool> is_upstream(id + 1);
  is_upstream[id] = true;
  // A stage's number is higher than its producers'.
  for (StageId each = id + 1; each-- > 0;) {
    if (!is_upstream[each]) continue;
    if (stages[each].root == Root::kSplittable) sources.push_back(each);
    for (const StageId producer : stages[each].producers) is_upstream[producer] = true;
  }
  return sources;
}

const stage::KeyCodec& keys_of(const graph::Graph& graph, const PlannedStage& stage) {
  const graph::Step& head = graph.steps[stage.head];
  return stage.root == Root::kKeyed ? head.keyed_logic()->keys() : head.as<graph::GroupByKey>().grouping->keys();
}

}  // namespace millrace::engine

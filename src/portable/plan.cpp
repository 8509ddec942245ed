#include "portable/plan.h"

#include <algorithm>
#include <optional>

namespace millrace::portable {
namespace {

/// Empty for a step that joins the stage of its input.
std::optional<Stage::Input> input_of_stage_headed_by(const graph::Step& step) {
  using Kind = graph::StepKind;
  using enum Stage::Input;
  if (step.kind == Kind::kImpulse) return kImpulse;
  if (step.kind == Kind::kTestStream) return kScript;
  if (step.kind == Kind::kGroupByKey) return kGroups;
  if (step.kind == Kind::kFlatten) return step.inputs.empty() ? kNothing : kBlocks;
  if (step.keyed) return kKeyed;
  if (step.splittable) return kRestrictions;
  if (step.kind == Kind::kReshuffle || step.stable_input || !step.side_inputs.empty()) return kBlocks;
  return std::nullopt;
}

}  // namespace

std::vector<Stage> plan_stages(const graph::Graph& graph) {
  std::vector<Stage> stages;
  std::vector<std::size_t> stage_of(graph.collections.size());
  const auto follows = [&](graph::CollectionId input) { return stages[stage_of[input]].follows_stable_input; };
  for (const graph::Step& step : graph.steps) {
    const std::optional<Stage::Input> input = input_of_stage_headed_by(step);
    if (input || step.kind == graph::StepKind::kView) {
      for (const graph::CollectionId each : step.inputs) stages[stage_of[each]].spec.exits.push_back({each, step.id});
    }
    if (step.kind == graph::StepKind::kView) continue;

    if (input) {
      Stage stage{.input = *input, .head = step.id};
      stage.spec.input = step.kind == graph::StepKind::kParDo ? step.inputs.front() : step.outputs.front();
      if (step.kind == graph::StepKind::kParDo) stage.spec.steps = {step.id};
      stage.follows_stable_input = step.stable_input || std::ranges::any_of(step.inputs, follows) ||
                                   std::ranges::any_of(step.side_inputs, [&](graph::StepId view) {
                                     return follows(graph.steps[view].inputs.front());
                                   });
      stages.push_back(std::move(stage));
    }
    const std::size_t stage = input ? stages.size() - 1 : stage_of[step.inputs.front()];
    if (!input) stages[stage].spec.steps.push_back(step.id);
    for (const graph::CollectionId output : step.outputs) stage_of[output] = stage;
  }
  std::ranges::stable_partition(stages, [](const Stage& stage) { return !stage.follows_stable_input; });
  return stages;
}

}  // namespace millrace::portable

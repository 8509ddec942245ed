#include "beam/portable/plan.h"

#include <algorithm>
#include <utility>

#include "stage/fusion.h"

namespace millrace::portable {
namespace {

Stage::Input input_of(const stage::FusedStage& stage, const graph::Step& head) {
  using enum Stage::Input;
  if (stage.root == stage::Root::kGrouping) return kGroups;
  if (stage.root == stage::Root::kKeyed) return kKeyed;
  if (stage.root == stage::Root::kSplittable) return kRestrictions;
  if (head.is<graph::Impulse>()) return kImpulse;
  if (head.is<graph::TestStream>()) return kScript;
  if (head.is<graph::Foreign>()) return kForeign;
  return head.inputs.empty() ? kNothing : kBlocks;
}

}  // namespace

std::vector<Stage> plan_stages(const graph::Graph& graph) {
  std::vector<Stage> stages;
  // A Flatten before a keyed step then needs no stage, which saves each element a trip to the runner and back. Every
  // stage must have an input, though.
  const bool merges_inputs = std::ranges::none_of(
      graph.steps, [](const graph::Step& step) { return step.is<graph::Flatten>() && step.inputs.empty(); });
  for (stage::FusedStage& fused : stage::fuse_steps(graph, {.merges_inputs = merges_inputs, .fuses_after_publishing = true})) {
    // The runner builds views by itself, from the exits that lead to them.
    if (fused.root == stage::Root::kView) continue;
    // No stage of ours follows a sink of another SDK.
    if (graph.steps[fused.head].is<graph::Foreign>() && graph.steps[fused.head].outputs.empty()) continue;
    const Stage::Input input = input_of(fused, graph.steps[fused.head]);
    stages.push_back({input, fused.head, std::move(fused.spec), fused.follows_publishing});
  }
  std::ranges::stable_partition(stages, [](const Stage& stage) { return !stage.follows_stable_input; });
  return stages;
}

}  // namespace millrace::portable

#include "beam/flink/state_holders.h"

#include <algorithm>
#include <string>

namespace millrace::flink {
namespace {

using checkpoint::Role;
using engine::StateHolder;

/// Flink has no queues in its checkpoints. It does have restrictions, stable input and views.
bool is_kept_by_flink(const StateHolder& holder) {
  if (holder.role == Role::kImpulse || holder.role == Role::kKeyed) return true;
  const graph::Step& step = *holder.step;
  return holder.role == Role::kQueued && (step.is_splittable() || step.has_stable_input() || step.is<graph::View>());
}

/// Each step with side inputs has the elements that await them, and its own copy of each.
void add_readers_of_views(const graph::Graph& graph, const engine::Plan& plan, std::vector<StateHolder>& holders) {
  for (const graph::Step& step : graph.steps) {
    if (step.side_inputs.empty()) continue;
    // Such a step needs no name of its own, since it holds elements only until its views are built.
    const bool has_namesake = std::ranges::count(graph.steps, step.stored_name, &graph::Step::stored_name) > 1;
    const std::string& name = has_namesake ? step.name : step.stored_name;
    const graph::Collection& input = graph.collections[step.inputs.front()];
    holders.push_back({.stage = plan.stage_of(step.id),
                       .step = &step,
                       .role = Role::kWaiting,
                       .signature = {.kind = checkpoint::Signature::Kind::kElements,
                                     .windows = checkpoint::SavedWindows::of(input.windowing)},
                       .schemas = {{std::string(StateHolder::kElements), input.type->coder()}},
                       .name = name});
    for (const graph::StepId view : step.side_inputs) {
      const auto stage = std::ranges::find(plan.stages, view, &engine::PlannedStage::head);
      holders.push_back({.stage = static_cast<engine::StageId>(stage - plan.stages.begin()),
                         .step = &step,
                         .role = Role::kWaiting,
                         .name = name + "/" + graph.steps[view].stored_name});
    }
  }
}

}  // namespace

std::vector<StateHolder> list_holders(const graph::Graph& graph, const engine::Plan& plan,
                                      const PipelineOptions& options) {
  std::vector<StateHolder> holders = engine::catalog_state(graph, plan, options);
  std::erase_if(holders, [](const StateHolder& holder) { return !is_kept_by_flink(holder); });
  add_readers_of_views(graph, plan, holders);
  return holders;
}

bool is_copy_of_view(const StateHolder& holder) { return holder.role == Role::kWaiting && holder.schemas.empty(); }

checkpoint::SavedStep describe(const StateHolder& holder, const engine::Plan& plan) {
  checkpoint::SavedStep saved = holder.describe();
  if (holder.role != Role::kImpulse && !is_copy_of_view(holder)) saved.parts.emplace_back();
  if (!plan.stages[holder.stage].streaming) saved.output_watermark = kMaxTimestamp;
  return saved;
}

}  // namespace millrace::flink

#include "millrace/sdk/held_state.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "millrace/stage/keyed.h"

namespace millrace {
namespace {

/// What a collection has to do with the source. The later, the more can be held.
enum class Reach : std::uint8_t { kNone, kInItsBatches, kInOtherWindows };

bool holds(const graph::Graph& graph, const graph::Step& step, Reach reach, bool is_embedded) {
  const auto is_unbounded = [&graph](graph::StepId view) {
    return graph.collections[graph.steps[view].inputs.front()].unbounded;
  };
  if (step.is_splittable() || step.is<graph::View>() || std::ranges::any_of(step.side_inputs, is_unbounded))
    return true;
  if (step.has_stable_input() && !is_embedded) return true;
  // What such a step keeps is the first parts of some output, and the rest comes before the watermark passes them.
  if (step.traits().completes_output) return false;
  if (reach == Reach::kInItsBatches && is_embedded) return false;
  if (step.is<graph::GroupByKey>() || step.async_logic() != nullptr) return true;
  if (step.keyed_logic() == nullptr) return false;
  const auto& logic = *step.keyed_logic();
  return logic.has_timers() || !logic.schemas().empty();
}

}  // namespace

const graph::Step* find_state_after(const graph::Graph& graph, const graph::Step& source, bool in_batches,
                                    bool is_embedded) {
  std::vector<Reach> reaches(graph.collections.size(), Reach::kNone);
  // Its own WindowInto, which follows it, is the one that makes the batches.
  const graph::Step& last = in_batches ? graph.steps[source.id + 1] : source;
  reaches[last.outputs.front()] = in_batches ? Reach::kInItsBatches : Reach::kInOtherWindows;
  for (graph::StepId id = last.id + 1; id < graph.steps.size(); ++id) {
    const graph::Step& step = graph.steps[id];
    Reach reach = Reach::kNone;
    for (const graph::CollectionId input : step.inputs) reach = std::max(reach, reaches[input]);
    if (reach == Reach::kNone) continue;
    if (holds(graph, step, reach, is_embedded)) return &step;
    if (step.assigns_windows()) reach = Reach::kInOtherWindows;
    for (const graph::CollectionId output : step.outputs) reaches[output] = reach;
  }
  return nullptr;
}

}  // namespace millrace

#include "engine/recovery/state_catalog.h"

#include <fmt/format.h>

#include <map>
#include <set>
#include <utility>

#include "engine/lanes/grouping_lane.h"

namespace millrace::engine {
namespace {

using checkpoint::Role;
using checkpoint::Signature;

/// Whether a checkpoint must be able to hold the stage's input. Any other queue is emptied first if it has no coder.
bool keeps_elements(const PlannedStage& stage) {
  const bool can_be_stalled = !stage.awaited.empty() && stage.emits_on_input();
  return stage.root == Root::kSplittable || stage.root == Root::kView || stage.root == Root::kAwaiting ||
         stage.root == Root::kAsync || stage.publishes || can_be_stalled;
}

StateHolder impulse_holder(const graph::Step& impulse, StageId id) {
  const auto& operation = impulse.as<graph::Impulse>();
  StateHolder holder{id, &impulse, Role::kImpulse, {.source = operation.source}};
  if (operation.digest_values) {
    const graph::ValuesDigest digest = operation.digest_values();
    holder.digest = {digest.type, digest.values};
  }
  return holder;
}

StateHolder keyed_holder(const graph::Graph& graph, const PlannedStage& stage, StageId id,
                         const graph::Windowing& windowing) {
  const graph::Step& head = graph.steps[stage.head];
  StateHolder holder{id, &head, Role::kKeyed};
  holder.signature = {.combiner = head.is<graph::GroupByKey>() ? head.as<graph::GroupByKey>().combiner : "",
                      .windows = checkpoint::SavedWindows::of(windowing),
                      .panes = checkpoint::SavedPanes::of(windowing)};
  holder.key = keys_of(graph, stage).key_coder();
  if (stage.root == Root::kKeyed) {
    holder.signature.kind = head.is<graph::GroupByKey>() ? Signature::Kind::kPanes : Signature::Kind::kCells;
    holder.schemas = head.keyed_logic()->schemas();
  } else {
    holder.signature.kind = Signature::Kind::kGroups;
    holder.schemas[std::string(GroupingLane::kSchema)] = head.as<graph::GroupByKey>().grouping->value_coder();
  }
  return holder;
}

/// Blanks the secrets out of every text that a user can put into a signature.
void redact(Signature& signature, const PipelineOptions& options) {
  SourceIdentity& source = signature.source;
  for (const std::string& input : std::exchange(source.inputs, {})) source.inputs.insert(options.redact(input));
  for (auto& [name, value] : source.settings) value = options.redact(value);
  source.description = options.redact(source.description);
  signature.windows.name = options.redact(signature.windows.name);
}

void refuse_namesakes(const std::vector<StateHolder>& holders) {
  std::map<std::string_view, const graph::Step*> steps;
  for (const StateHolder& holder : holders) {
    if (holder.is_transient) continue;
    const graph::Step* other = steps.emplace(holder.step->stored_name, holder.step).first->second;
    if (other == holder.step) continue;
    throw holder.step->error(
        fmt::format("this and step \"{}\" ({}) both keep state, and only a counter tells them apart, "
                    "which would shift if a step were added; name them",
                    other->name, to_string(other->line)));
  }
}

/// Steps without state need no names of their own. Where only a counter tells one from another, its queue goes by the
/// full name, which holds for as long as the job has the same steps.
void name_transient_namesakes(const graph::Graph& graph, std::vector<StateHolder>& holders) {
  std::map<std::string_view, std::set<graph::StepId>> steps_by_name;
  for (const StateHolder& holder : holders) steps_by_name[holder.step->stored_name].insert(holder.step->id);
  Encoder names;
  for (const graph::Step& step : graph.steps) names.put_sized(step.name);
  const std::uint64_t step_names = detail::hash_bytes(names.bytes());
  for (StateHolder& holder : holders) {
    if (!holder.is_transient || steps_by_name[holder.step->stored_name].size() == 1) continue;
    holder.name = holder.step->name + "/Queue";
    holder.step_names = step_names;
  }
}

}  // namespace

checkpoint::SavedStep StateHolder::describe() const {
  checkpoint::SavedStep saved{
      .name = name, .role = role, .signature = signature, .digest = digest, .step_names = step_names};
  if (key) saved.key = detail::StoredCoder::of(*key);
  for (const auto& [schema, coder] : schemas) saved.schemas[schema] = detail::StoredCoder::of(coder);
  return saved;
}

std::vector<StateHolder> catalog_state(const graph::Graph& graph, const Plan& plan, const PipelineOptions& options) {
  std::vector<StateHolder> holders;
  for (StageId id = 0; id < plan.stages.size(); ++id) {
    const PlannedStage& stage = plan.stages[id];
    const graph::Step& head = graph.steps[stage.head];
    if (head.is<graph::TestStream>()) throw head.error("a TestStream cannot be checkpointed");
    if (head.is<graph::Impulse>()) holders.push_back(impulse_holder(head, id));
    if (head.inputs.empty()) continue;

    const graph::Windowing& windowing = graph.collections[head.inputs.front()].windowing;
    if (stage.is_keyed()) holders.push_back(keyed_holder(graph, stage, id, windowing));
    const bool is_transient = !keeps_elements(stage);
    if (stage.queued_type->coder == nullptr) {
      if (is_transient) continue;
      throw head.error(
          fmt::format("a checkpoint may have to hold this step's input, but {} has no coder", stage.queued_type->name));
    }
    holders.push_back(
        {.stage = id,
         .step = &head,
         .role = stage.root == Root::kAwaiting ? Role::kWaiting : Role::kQueued,
         .signature = {.kind = Signature::Kind::kElements, .windows = checkpoint::SavedWindows::of(windowing)},
         .schemas = {{std::string(StateHolder::kElements), stage.queued_type->coder()}},
         .is_transient = is_transient});
  }
  for (StateHolder& holder : holders) redact(holder.signature, options);
  refuse_namesakes(holders);
  name_transient_namesakes(graph, holders);
  return holders;
}

}  // namespace millrace::engine

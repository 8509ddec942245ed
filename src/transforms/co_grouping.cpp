// Adds the steps of CoGroupByKey and Join to a graph. Checkpoints know their grouping by the names that it has here.
#include "millrace/transforms/co_grouping.h"

#include <fmt/format.h>

#include <utility>

#include "millrace/sdk/typed_grouping.h"
#include "millrace/transforms/flatten.h"
#include "transforms/tag_operators.h"

namespace millrace::detail {
namespace {

using graph::CollectionId;

/// The application of a library transform, under its usual name.
graph::Application library(std::string_view kind) { return LibraryTransform(kind, {}).application(); }

graph::StepId add_tag(graph::Builder& builder, std::size_t index, CollectionId input, graph::ParDo par_do) {
  const graph::Builder::Scope scope(builder, {.name = fmt::format("Tag{}", index)});
  return builder.add_step({.operation = std::move(par_do), .inputs = {input}});
}

CollectionId add_flatten(graph::Builder& builder, std::vector<CollectionId> inputs, const ElementType& type) {
  const graph::Builder::Scope scope(builder, library("Flatten"));
  Flatten::require_same_windowing(builder, inputs);
  return builder.add_output(builder.add_step({.operation = graph::Flatten{}, .inputs = std::move(inputs)}), type);
}

CollectionId group_tagged(graph::Builder& builder, std::vector<CollectionId> tagged, const CoGrouping& grouping) {
  const CollectionId all = add_flatten(builder, std::move(tagged), grouping.tagged_type);
  const graph::Builder::Scope scope(builder, library("GroupByKey"));
  return add_grouping_step(builder, all, grouping.logic, grouping.output_type);
}

bool can_broadcast(const graph::Collection& side) {
  return !side.unbounded && side.windowing.is_global() && side.windowing.has_one_pane(false) &&
         side.type->copy != nullptr;
}

}  // namespace

CollectionId add_co_grouping(graph::Builder& builder, const std::vector<TaggedInput<stage::Tagger>>& inputs,
                             const CoGrouping& grouping) {
  std::vector<CollectionId> tagged;
  tagged.reserve(inputs.size());
  for (const auto& [collection, tagger] : inputs) {
    const graph::StepId step = add_tag(builder, tagged.size(), collection, {.factory = make_tag_step(tagger)});
    tagged.push_back(builder.add_output(step, grouping.tagged_type));
  }
  return group_tagged(builder, std::move(tagged), grouping);
}

CollectionId add_join(graph::Builder& builder, const std::array<TaggedInput<stage::JoinTagger>, 2>& inputs,
                      const CoGrouping& grouping) {
  const graph::Builder::Scope scope(builder, library("CoGroupByKey"));
  const auto& [left, right] = inputs;
  if (!can_broadcast(builder.graph().collections[left.collection]) ||
      !can_broadcast(builder.graph().collections[right.collection]))
    return add_co_grouping(builder, {{left.collection, left.tagger}, {right.collection, right.tagger}}, grouping);

  const std::shared_ptr<JoinSides> sides(new JoinSides{JoinBroadcast({left.tagger, right.tagger})});
  std::vector<CollectionId> tagged(inputs.size());
  std::vector<CollectionId> joined(inputs.size());
  for (std::size_t side = 0; side < inputs.size(); ++side) {
    const graph::StepId step = add_tag(builder, side, inputs[side].collection,
                                       {.factory = make_join_side_step(sides, side), .traits = {.takes_budget = true}});
    const graph::Windowing windowing = builder.graph().collections[inputs[side].collection].windowing.after_grouping();
    sides->steps[side] = step;
    tagged[side] = builder.add_output(step, grouping.tagged_type);
    joined[side] = builder.add_output(step, grouping.output_type, &windowing);
  }
  joined.push_back(group_tagged(builder, std::move(tagged), grouping));
  const graph::Builder::Scope results(builder, {.name = "Results"});
  return add_flatten(builder, std::move(joined), grouping.output_type);
}

bool has_panes_of_new_values(const graph::Builder& builder, CollectionId left, CollectionId right) {
  const graph::Collection& first = builder.graph().collections[left];
  const bool is_unbounded = first.unbounded || builder.graph().collections[right].unbounded;
  return first.windowing.accumulating != true && first.windowing.has_several_panes(is_unbounded);
}

void require_one_pane_to_filter(const graph::Builder& builder, CollectionId left, CollectionId right) {
  const graph::Collection& first = builder.graph().collections[left];
  if (!first.windowing.has_several_panes(first.unbounded || builder.graph().collections[right].unbounded)) return;
  builder.refuse(
      "these windows have several panes, so a later one could change whether a value has a match; give the WindowInto "
      ".triggering(Never()).discarding(), which emits a window once, as it expires");
}

}  // namespace millrace::detail

#include "millrace/sdk/elementwise.h"

#include <fmt/format.h>

#include <algorithm>

#include "millrace/stage/keyed.h"

namespace millrace::detail {

void ElementwiseSettings::add_side_input(const PBegin& pipeline, graph::StepId view) {
  side_input_pipelines.push_back(pipeline);
  side_inputs.push_back(view);
}

graph::StepId ElementwiseSettings::add_step(const PBegin& pipeline, graph::CollectionId input,
                                            const ElementType* main_output, graph::ParDo par_do) const {
  graph::Builder& builder = builder_of(pipeline);
  for (const PBegin& other : side_input_pipelines) require_same_pipeline(pipeline, other);
  if (options.failures && options.failures->limit.value_or(0) < 0)
    builder.refuse("the limit on failures cannot be negative");
  if (options.retries && options.retries->attempts < 1) builder.refuse("there must be at least one attempt");
  const bool has_timers = par_do.keyed && par_do.keyed->has_timers();
  if (options.stable_input && (par_do.restrictions != graph::ParDo::Restrictions::kNone || has_timers)) {
    builder.refuse("a DoFn that is splittable or has timers cannot have stable input; publish in a step after it");
  }
  for (const graph::StepId view : side_inputs) {
    const graph::Graph& graph = builder.graph();
    if (graph.collections[input].windowing.is_global() &&
        !graph.collections[graph.steps[view].inputs.front()].windowing.is_global()) {
      builder.refuse(
          fmt::format("the side input \"{}\" is windowed, so the main input must be too", graph.steps[view].name));
    }
  }
  if (main_output != nullptr && !tags.empty() && !main_output->same_as(*tags.front().type)) {
    builder.refuse(fmt::format("Output<{}> is the first tag's, but \"{}\" holds {}", main_output->name,
                               tags.front().name, tags.front().type->name));
  }

  par_do.options = options;
  graph::Step full{.operation = std::move(par_do), .inputs = {input}, .side_inputs = side_inputs};
  for (const Tag& tag : tags) {
    if (std::ranges::count(full.output_tags, tag.name) != 0)
      builder.refuse(fmt::format("two outputs have the tag \"{}\"", tag.name));
    full.output_tags.push_back(tag.name);
  }
  const graph::StepId id = builder.add_step(std::move(full));
  for (const Tag& tag : tags) builder.add_output(id, *tag.type);
  return id;
}

}  // namespace millrace::detail

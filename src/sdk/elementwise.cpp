#include "millrace/sdk/elementwise.h"

#include <fmt/format.h>

#include <algorithm>

namespace millrace::detail {

void ElementwiseSettings::add_side_input(const PBegin& pipeline, graph::StepId view) {
  side_input_pipelines.push_back(pipeline);
  step.side_inputs.push_back(view);
}

graph::StepId ElementwiseSettings::add_step(const PBegin& pipeline, graph::CollectionId input,
                                            const ElementType* main_output,
                                            std::shared_ptr<const graph::StepLogic> logic, bool splittable) const {
  graph::Builder& builder = builder_of(pipeline);
  for (const PBegin& other : side_input_pipelines) require_same_pipeline(pipeline, other);
  if (step.failures && step.failures->limit.value_or(0) < 0) builder.refuse("the limit on failures cannot be negative");
  if (main_output != nullptr && !tags.empty() && !main_output->same_as(*tags.front().type)) {
    builder.refuse(fmt::format("Output<{}> is the first tag's, but \"{}\" holds {}", main_output->name,
                               tags.front().name, tags.front().type->name));
  }

  graph::Step full = step;
  full.inputs = {input};
  full.logic = std::move(logic);
  full.splittable = splittable;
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

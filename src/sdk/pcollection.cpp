#include "millrace/sdk/pcollection.h"

#include <fmt/format.h>

#include <algorithm>

namespace millrace {

void detail::require_same_pipeline(const PBegin& pipeline, const PBegin& other) {
  if (&builder_of(pipeline) != &builder_of(other)) builder_of(pipeline).refuse("an input belongs to another pipeline");
}

std::size_t detail::output_index(const graph::Step& step, const std::string& tag) {
  const auto found = std::ranges::find(step.output_tags, tag);
  if (found == step.output_tags.end()) {
    throw FatalError(fmt::format("no output has the tag \"{}\"; add it to with_output_tags", tag));
  }
  return static_cast<std::size_t>(found - step.output_tags.begin());
}

void detail::require_tag_type(const std::string& tag, const ElementType& declared, const ElementType& used) {
  if (declared.same_as(used)) return;
  throw FatalError(fmt::format("the output \"{}\" holds {}, not {}", tag, declared.name, used.name));
}

graph::CollectionId PCollectionTuple::find(const std::string& tag, const detail::ElementType& type) const {
  const graph::Graph& graph = builder_of(pipeline_).graph();
  const graph::Step& step = graph.steps[step_];
  try {
    const graph::CollectionId id = step.outputs[detail::output_index(step, tag)];
    detail::require_tag_type(tag, *graph.collections[id].type, type);
    return id;
  } catch (const FatalError& error) {
    throw step.error(error.what());
  }
}

}  // namespace millrace

#include "millrace/graph/graph.h"

#include <algorithm>
#include <utility>

namespace millrace::graph {

PipelineError Step::error(std::string cause, std::string element) const {
  return PipelineError(
      {.step = name, .source_line = to_string(line), .cause = std::move(cause), .element = std::move(element)});
}

bool Graph::is_unbounded() const { return std::ranges::any_of(collections, &Collection::unbounded); }

}  // namespace millrace::graph

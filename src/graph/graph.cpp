#include "millrace/graph/graph.h"

#include <algorithm>
#include <utility>

namespace millrace::graph {

const ParDoOptions& Step::options() const {
  static constexpr ParDoOptions kDefaults;
  return is<ParDo>() ? as<ParDo>().options : kDefaults;
}

const FunctionTraits& Step::traits() const {
  static constexpr FunctionTraits kDefaults;
  return is<ParDo>() ? as<ParDo>().traits : kDefaults;
}

const stage::KeyedLogic* Step::keyed_logic() const {
  if (is<GroupByKey>()) return as<GroupByKey>().triggered.get();
  return is<ParDo>() ? as<ParDo>().keyed.get() : nullptr;
}

bool Step::is_unbounded_source() const {
  if (is<Foreign>()) return as<Foreign>().is_unbounded;
  return is<TestStream>() || (is<ParDo>() && as<ParDo>().restrictions == ParDo::Restrictions::kUnbounded);
}

PipelineError Step::error(std::string cause, std::string element) const {
  return PipelineError(
      {.step = name, .source_line = to_string(line), .cause = std::move(cause), .element = std::move(element)});
}

bool Graph::is_unbounded() const { return std::ranges::any_of(collections, &Collection::unbounded); }

}  // namespace millrace::graph

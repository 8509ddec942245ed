#include "millrace/transforms/flatten.h"

#include <fmt/format.h>

namespace millrace {

void Flatten::require_same_windowing(const graph::Builder& builder, const std::vector<graph::CollectionId>& inputs) {
  for (const graph::CollectionId input : inputs) {
    const std::string first = builder.graph().collections[inputs.front()].windowing.describe();
    const std::string other = builder.graph().collections[input].windowing.describe();
    if (first == other) continue;
    builder.refuse(
        fmt::format("one input is in {} and another in {}; give them the same WindowInto and trigger", first, other));
  }
}

}  // namespace millrace

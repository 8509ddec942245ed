#pragma once

#include <vector>

#include "millrace/sdk/pcollection.h"

namespace millrace {

/// All the elements of a `PCollectionList`, whose collections must be windowed alike.
class Flatten : public LibraryTransform {
 public:
  explicit Flatten(SourceLine line = SourceLine::current()) : LibraryTransform("Flatten", line) {}

  template <class T>
  static PCollection<T> expand(const PCollectionList<T>& list) {
    graph::Step step{.operation = graph::Flatten{}};
    for (const PCollection<T>& each : list) {
      detail::require_same_pipeline(list.pipeline(), each.pipeline());
      step.inputs.push_back(each.id());
    }
    require_same_windowing(builder_of(list), step.inputs);
    return detail::add_step<T>(list.pipeline(), std::move(step));
  }

  static void require_same_windowing(const graph::Builder& builder, const std::vector<graph::CollectionId>& inputs);
};

}  // namespace millrace

#pragma once

#include <memory>

#include "millrace/graph/graph.h"
#include "millrace/stage/values.h"

namespace millrace::stage {

/// Turns a whole collection into one object, such as a map. Used by one thread at a time.
class ViewBuilder {
 public:
  virtual ~ViewBuilder() = default;

  /// Moves from `values`.
  virtual void add(Values& values) = 0;
  virtual std::shared_ptr<const void> finish() = 0;
};

/// The logic of a view step.
class ViewLogic : public graph::StepLogic {
 public:
  virtual std::unique_ptr<ViewBuilder> make_builder() const = 0;
};

}  // namespace millrace::stage

#pragma once

#include <cstddef>
#include <memory>

#include "millrace/stage/values.h"

namespace millrace::stage {

/// Turns a window's elements into one object, such as a map. Used by one thread at a time.
class ViewBuilder {
 public:
  virtual ~ViewBuilder() = default;

  /// Moves from those rows of `values`.
  virtual void add(Values& values, std::size_t first, std::size_t end) = 0;
  virtual std::shared_ptr<const void> finish() = 0;
};

/// The logic of a view step. Thread-safe.
class ViewLogic {
 public:
  virtual ~ViewLogic() = default;
  virtual std::unique_ptr<ViewBuilder> make_builder() const = 0;

  /// Whether each input element is a whole pane, which replaces its window's contents.
  virtual bool is_refreshed() const = 0;
};

}  // namespace millrace::stage

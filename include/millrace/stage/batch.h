#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "millrace/stage/stamps.h"
#include "millrace/stage/values.h"

namespace millrace::stage {

/// What passes between steps: native values, with their stamps beside them.
struct Batch {
  explicit Batch(const ElementType& type) : values(type) {}

  std::size_t size() const { return values.size(); }
  bool empty() const { return size() == 0; }
  std::size_t bytes() const { return values.bytes() + stamps.bytes(); }

  /// Leaves those rows of `from` moved from.
  void append_moved(Batch& from, std::span<const std::uint32_t> rows);

  /// Removes the first `count` rows and returns them.
  Batch take_front(std::size_t count);

  /// The type must be copyable.
  Batch copy() const;

  void clear();

  Values values;
  Stamps stamps;
};

}  // namespace millrace::stage

#pragma once

#include "millrace/sdk/pcollection.h"

namespace millrace {

/// Spreads elements over the workers anew. Use it after a step that turns few elements into much work.
class Reshuffle : public LibraryTransform {
 public:
  explicit Reshuffle(SourceLine line = SourceLine::current()) : LibraryTransform("Reshuffle", line) {}

  template <class T>
  static auto expand(const PCollection<T>& input) {
    if constexpr (detail::require_coder<T>()) {
      return detail::add_step<T>(input.pipeline(), {.operation = graph::Reshuffle{}, .inputs = {input.id()}});
    } else {
      return detail::Rejected{};
    }
  }
};

}  // namespace millrace

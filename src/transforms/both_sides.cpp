#include "millrace/transforms/both_sides.h"

namespace millrace::detail {

void require_global_window(const graph::Builder& builder, graph::CollectionId input) {
  if (builder.graph().collections[input].windowing.is_global()) return;
  builder.refuse(
      "this goes by its elements' own times, and windows would cut it short. Put WindowInto(GlobalWindows()) before "
      "it, and window its results instead");
}

void require_sane_span(const graph::Builder& builder, Duration span) {
  constexpr Duration kLongest = std::chrono::years(10'000);
  if (span > kLongest || span < -kLongest) builder.refuse("a span of time may be at most 10,000 years");
}

}  // namespace millrace::detail

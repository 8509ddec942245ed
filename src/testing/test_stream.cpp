#include "millrace/testing/test_stream.h"

#include <algorithm>

namespace millrace::detail {

graph::CollectionId add_test_stream(graph::Builder& builder, const stage::TestStreamScript& script,
                                    const ElementType& type) {
  if (std::ranges::any_of(builder.graph().steps, &graph::Step::is<graph::TestStream>)) {
    builder.refuse("a pipeline can have one TestStream, since it sets the clock; divide its elements with Partition");
  }
  Timestamp watermark = kMinTimestamp;
  for (const auto& event : script.events) {
    if (event.watermark.value_or(watermark) < watermark || event.clock_advance < Duration(0)) {
      builder.refuse("neither the watermark nor the clock can go back");
    }
    if (watermark >= kMaxTimestamp) builder.refuse("nothing can follow the last watermark");
    watermark = event.watermark.value_or(watermark);
  }
  const graph::StepId step =
      builder.add_step({.operation = graph::TestStream{std::make_shared<stage::TestStreamScript>(script)}});
  return builder.add_output(step, type);
}

}  // namespace millrace::detail

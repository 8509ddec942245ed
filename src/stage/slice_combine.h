#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>

#include "millrace/stage/partial_combine.h"

// Partial combines whose rows are not yet in their windows. They combine by slices of time, within which a key's
// elements all end up in the same windows.
namespace millrace::stage {

/// With its own fields, and the node of the map that holds it. It may be null.
inline std::size_t bytes_of(const std::unique_ptr<PartialTable>& table) { return table ? 256 + table->bytes() : 0; }

/// A slice mostly has about as many keys as the one before, so its table starts with room for those.
inline std::unique_ptr<PartialTable> make_slice_table(PartialCombiner& combiner, const Host& host,
                                                      std::size_t keys_before) {
  std::unique_ptr<PartialTable> table = combiner.make_table(host);
  table->reserve(std::min(keys_before + (keys_before / 2), host.limits().partial_combine_bytes / 4096));
  return table;
}

/// Each element is added once, however many windows it is in.
std::unique_ptr<Operator> make_sliding_combine(StepContext context, std::unique_ptr<PartialCombiner> combiner,
                                               graph::Windowing windowing);

bool can_combine_sessions(const graph::Windowing& windowing, const Limits& limits);

/// Emits pieces of sessions, which the grouping merges as it would single elements' windows.
std::unique_ptr<Operator> make_session_combine(StepContext context, std::unique_ptr<PartialCombiner> combiner,
                                               graph::Windowing windowing);

}  // namespace millrace::stage

// Flink spends tens of microseconds on each key of a grouping, which is a hundred times what a worker does. So where it
// can, a worker has Flink group buckets of keys, and tells the keys apart itself.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string_view>

#include "beam/harness/exits.h"
#include "beam/harness/wire_format.h"

namespace millrace::harness {

/// Returns how many buckets the runner groups for this GroupByKey, or 0 if it is given the keys themselves. The number
/// for a stream is part of what a savepoint holds.
std::size_t count_buckets(const portable::Program& program, const graph::Step& grouping);

/// Puts into buckets the keys and blocks that another exit emits. `make_inner` is given the edge for that one.
std::unique_ptr<Exit> make_bucket_exit(std::size_t buckets, Edge& out,
                                       const std::function<std::unique_ptr<Exit>(Edge&)>& make_inner);

/// Reads a bucket that the runner has grouped, and calls `take` once for each key, with all of its values.
void for_each_key_in_bucket(Decoder& group, const std::function<void(std::string_view key, const Block& values)>& take);

}  // namespace millrace::harness

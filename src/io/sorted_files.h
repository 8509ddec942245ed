#pragma once

#include <string>

#include "io/shard_files.h"

namespace millrace::detail {

/// Sorts the records of all the blocks into files, which read in the order of their names have them in order.
///
/// A sample of the keys cuts them into ranges. The blocks wait for that, and are then dealt to the ranges. Each range
/// is sorted by itself, and becomes one shard.
PCollection<WrittenShard> write_ranges(const PCollection<std::string>& blocks, const ShardTemplate& names);

}  // namespace millrace::detail

#pragma once

#include <string>

#include "io/shard_files.h"

// How a sink's temporary files take their names. A stream never replaces a file. A batch job replaces its own earlier
// output, and nothing else.
namespace millrace::detail {

/// Each of these publishes the written shards, and returns their paths. A stream's go one by one.
PCollection<std::string> publish_stream(const PCollection<WrittenShard>& written, const ShardTemplate& names);

/// A bounded collection's go all at once, with empty ones in place of any that are missing.
PCollection<std::string> publish_batch(const PCollection<WrittenShard>& written, const ShardTemplate& names);

/// The path that a stream's file is to have: `path`, or if that is taken the same in the first run that is free. It is
/// chosen before a checkpoint holds it, so that a repeat after a crash goes to the same one.
std::string first_free_path(const ShardTemplate& names, std::string path);

}  // namespace millrace::detail

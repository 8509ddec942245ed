// Each command but `dump` makes a report. It is printed as it is for --json, and otherwise by `report_text.h`.
#pragma once

#include <cstddef>

#include "inspect/json_writer.h"
#include "inspect/read_options.h"

namespace millrace::inspect {

/// A checkpoint whose manifest cannot be read is listed with its "error".
Json list_checkpoints(const checkpoint::CheckpointPath& path);

/// Describes a checkpoint and its steps. It reads the manifest and the sources' positions, but no other state.
Json show_checkpoint(const ReadOptions& options);

/// Checks every checksum of the checkpoint that `path` names, or else of all in the folder.
Json verify_checkpoints(const checkpoint::CheckpointPath& path);

/// Finds the `count` keys that take the most bytes, the largest first.
Json find_largest_keys(const ReadOptions& options, std::size_t count);

}  // namespace millrace::inspect

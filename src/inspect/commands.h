// The subcommands that read checkpoints without the job's program. Each prints its result to standard output, and
// throws if it cannot get one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "inspect/read_options.h"

namespace millrace::inspect {

enum class Format : std::uint8_t { kText, kJson };

// These two go on past a file that cannot be read, and return a message for each such file.
std::vector<std::string> list(const checkpoint::CheckpointPath& path, Format format);
std::vector<std::string> verify(const checkpoint::CheckpointPath& path, Format format);

void show(const ReadOptions& options, Format format);
void largest(const ReadOptions& options, std::size_t count, Format format);

/// Prints the state of `options.step`, or of one of its keys, as JSON Lines. Returns whether there was any.
bool dump(const ReadOptions& options, const std::optional<std::string>& key);

}  // namespace millrace::inspect

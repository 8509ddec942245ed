#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "millrace/fs/compression.h"
#include "millrace/io/text_io.h"
#include "millrace/sdk/pcollection.h"

namespace millrace::detail {

/// Claims standard input, and refuses to run where it could not be read, or not again.
void claim_standard_input(graph::Builder& builder);

/// If it is watched, the collection is unbounded.
PCollection<std::string> read_standard_input(const PCollection<Bytes>& impulse, const TextFormat& format,
                                             const std::optional<WatchOptions>& watch);

/// Returns no paths.
PCollection<std::string> write_standard_output(const PCollection<std::string>& lines,
                                               const std::optional<std::string>& header);

}  // namespace millrace::detail

#pragma once

#include <string>

#include "millrace/io/text_io.h"

namespace millrace::detail {

/// The lines of the files that match `pattern`, now and later. One restriction reads them all, since a file can move to
/// any name, and its place must move with it.
PCollection<std::string> watch_files(const PCollection<Bytes>& impulse, const std::string& pattern,
                                     const TextFormat& format, const WatchOptions& options);

}  // namespace millrace::detail

#pragma once

#include <string>

#include "io/watch_cursor.h"

namespace millrace::detail {

/// Brings a cursor up to date with the files that match a pattern now. A file keeps its place when it is renamed,
/// copied and truncated, compressed, or replaced by a longer version of itself, even if its new name does not match.
/// Returns false, and changes nothing, if files moved while it was looking at them.
bool look_at_files(const std::string& pattern, WatchCursor& cursor);

}  // namespace millrace::detail

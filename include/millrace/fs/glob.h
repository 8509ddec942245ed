#pragma once

#include <string>
#include <vector>

#include "millrace/fs/file_system.h"

namespace millrace {

/// The files that `pattern` matches, sorted by path. `*`, `?` and `[a-z]` match within a name, and `**` any depth of
/// folders; as in a shell, none matches a leading dot. A path that exists as written matches only itself.
/// Throws if the pattern is the path of a folder, or matches a pipe or a device.
std::vector<FileInfo> match_files(const std::string& pattern);

}  // namespace millrace

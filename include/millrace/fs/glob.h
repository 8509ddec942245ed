#pragma once

#include <string>
#include <vector>

#include "millrace/fs/file_system.h"

namespace millrace {

/// The files that `pattern` matches, sorted by path. `*`, `?` and `[a-z]` match within a name, `**` any depth of
/// folders, and `{a,b}` either. No wildcard matches a leading dot, nor `_SUCCESS`, `_temporary` and their like. A path
/// that exists as written matches only itself or, if it is a folder, the files below it that are not hidden.
/// Throws if it matches a pipe or a device.
std::vector<FileInfo> match_files(const std::string& pattern);

}  // namespace millrace

#pragma once

#include <string>

// Whether two paths or two files are the same.
namespace millrace::detail {

/// Spells a path's folder in one way: absolute, and with no links, dots or `file://`. The last name is left as it is,
/// and so is a path in an object store, whose keys have only one spelling.
std::string with_real_folder(const std::string& path);

/// Where a link leads in the end; or the path itself, if it is no link.
std::string follow_link(const std::string& path);

/// Text that is equal for two paths of one folder, even through a bind mount. `folder` is empty or ends in a slash.
std::string folder_identity(const std::string& folder);

/// Returns false if either does not exist.
bool have_same_contents(const std::string& a, const std::string& b);

}  // namespace millrace::detail

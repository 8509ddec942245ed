#pragma once

#include <string>
#include <vector>

namespace millrace::detail {

/// The patterns that `{a,b}` stands for, as in a shell. Braces may nest, and hold slashes. Those with no comma, within
/// brackets or after a backslash are plain text. Throws if there would be more than 100,000.
std::vector<std::string> expand_braces(const std::string& pattern);

}  // namespace millrace::detail

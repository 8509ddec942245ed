#pragma once

#include <string_view>

namespace millrace::detail {

/// Some programs put this at the start of a file of UTF-8. Files that were joined end to end also have it inside.
inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

}  // namespace millrace::detail

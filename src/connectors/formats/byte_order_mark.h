#pragma once

#include <string_view>

namespace millrace::formats {

/// In UTF-8. Files that were joined end to end have theirs inside, where a row starts.
inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

}  // namespace millrace::formats

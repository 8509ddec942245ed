#pragma once

#include <string>
#include <string_view>

namespace millrace::detail {

/// Returns any bytes as a JSON string, with its quotes, on one line. A byte that is not UTF-8 becomes U+FFFD.
std::string as_json_string(std::string_view text);

}  // namespace millrace::detail

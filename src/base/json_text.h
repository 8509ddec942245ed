#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace millrace::detail {

/// One character of a text, or one byte that is not UTF-8.
struct TextCharacter {
  /// The text must not be empty.
  static TextCharacter first_of(std::string_view text);

  bool is_valid() const { return code >= 0; }

  /// Whether it is a control character, or breaks a line, or reverses the direction of what follows.
  bool acts_on_terminal() const {
    return code < ' ' || (code >= 0x7F && code <= 0x9F) || (code >= 0x2028 && code <= 0x202E) ||
           (code >= 0x2066 && code <= 0x2069);
  }

  std::string_view bytes;
  std::int32_t code;
};

/// Returns any bytes as a JSON string, with its quotes, that is one line and is safe to show in a terminal. A byte that
/// is not UTF-8 becomes U+FFFD.
std::string as_json_string(std::string_view text);

}  // namespace millrace::detail

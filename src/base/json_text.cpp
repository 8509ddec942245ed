#include "base/json_text.h"

#include <fmt/format.h>
#include <utf8proc.h>

namespace millrace::detail {

std::string as_json_string(std::string_view text) {
  std::string json = "\"";
  while (!text.empty()) {
    utf8proc_int32_t point = 0;
    const utf8proc_ssize_t size =
        utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &point);
    const std::string_view character = text.substr(0, size > 0 ? static_cast<std::size_t>(size) : 1);
    const utf8proc_category_t category = utf8proc_category(point);
    if (size <= 0) {
      json += "\\ufffd";
    } else if (point == '"' || point == '\\') {
      json += fmt::format("\\{}", character);
    } else if (point == '\n') {
      json += "\\n";
    } else if (category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_ZL ||
               category == UTF8PROC_CATEGORY_ZP) {
      // Some readers also end a line at Unicode's separators of lines and paragraphs.
      json += fmt::format("\\u{:04x}", point);
    } else {
      json += character;
    }
    text.remove_prefix(character.size());
  }
  return json + '"';
}

}  // namespace millrace::detail

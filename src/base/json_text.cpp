#include "base/json_text.h"

#include <fmt/format.h>
#include <utf8proc.h>

namespace millrace::detail {

TextCharacter TextCharacter::first_of(std::string_view text) {
  if (const auto byte = static_cast<unsigned char>(text.front()); byte < 0x80U) return {text.substr(0, 1), byte};
  utf8proc_int32_t code = -1;
  const utf8proc_ssize_t size =
      utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
  if (size <= 0) return {text.substr(0, 1), -1};
  return {text.substr(0, static_cast<std::size_t>(size)), code};
}

std::string as_json_string(std::string_view text) {
  std::string json;
  json.reserve(text.size() + 2);
  json += '"';
  while (!text.empty()) {
    const TextCharacter character = TextCharacter::first_of(text);
    text.remove_prefix(character.bytes.size());
    if (!character.is_valid()) {
      json += "\\ufffd";
    } else if (character.code == '\n') {
      json += "\\n";
    } else if (character.code == '\t') {
      json += "\\t";
    } else if (character.acts_on_terminal()) {
      json += fmt::format("\\u{:04x}", character.code);
    } else {
      if (character.code == '"' || character.code == '\\') json += '\\';
      for (const char byte : character.bytes) json += byte;
    }
  }
  json += '"';
  return json;
}

}  // namespace millrace::detail

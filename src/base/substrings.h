#pragma once

#include <cstddef>
#include <string_view>

namespace millrace::detail {

/// Returns `text` without any of `characters` at its end.
constexpr std::string_view without_trailing(std::string_view text, std::string_view characters) {
  const std::size_t last = text.find_last_not_of(characters);
  return text.substr(0, last == std::string_view::npos ? 0 : last + 1);
}

/// Returns `text` up to and including its last `separator`, or an empty view if it has none.
constexpr std::string_view through_last(std::string_view text, char separator) {
  const std::size_t last = text.rfind(separator);
  return text.substr(0, last == std::string_view::npos ? 0 : last + 1);
}

/// Returns what follows the last `separator`, or all of `text` if it has none.
constexpr std::string_view after_last(std::string_view text, char separator) {
  return text.substr(through_last(text, separator).size());
}

}  // namespace millrace::detail

#include "formats/folder_columns.h"

#include <absl/strings/str_split.h>

#include <charconv>

namespace millrace::formats {
namespace {

/// As in Hive, a percent sign that no two hexadecimal digits follow stands for itself, and so does a plus sign.
std::string unescaped(std::string_view text) {
  constexpr std::size_t kEscapeSize = 3;
  std::string plain;
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool is_escape =
        text.front() == '%' && text.size() >= kEscapeSize &&
        std::from_chars(&text[1], text.data() + kEscapeSize, byte, 16).ptr == text.data() + kEscapeSize;
    plain.push_back(is_escape ? static_cast<char>(byte) : text.front());
    text.remove_prefix(is_escape ? kEscapeSize : 1);
  }
  return plain;
}

}  // namespace

std::vector<FolderColumn> folder_columns(std::string_view path, const ValueType& row) {
  const std::string_view folders = path.substr(0, path.rfind('/') + 1);
  std::vector<FolderColumn> columns;
  if (folders.find('=') == std::string_view::npos) return columns;
  for (const Field& field : row.fields) {
    std::optional<std::string_view> found;
    for (const std::string_view folder : absl::StrSplit(folders, '/')) {
      const std::size_t equals = folder.find('=');
      if (equals != std::string_view::npos && are_same_name(unescaped(folder.substr(0, equals)), field.name))
        found = folder.substr(equals + 1);
    }
    if (!found) continue;
    const bool is_null = *found == "NULL" || *found == "__HIVE_DEFAULT_PARTITION__";
    columns.push_back({&field, is_null ? std::nullopt : std::optional(unescaped(*found))});
  }
  return columns;
}

}  // namespace millrace::formats

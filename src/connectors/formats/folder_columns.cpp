#include "connectors/formats/folder_columns.h"

#include <absl/strings/str_split.h>

#include <charconv>

#include "base/substrings.h"
#include "connectors/formats/conventions.h"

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
  const std::string_view folders = detail::through_last(path, '/');
  std::vector<FolderColumn> columns;
  if (folders.find('=') == std::string_view::npos) return columns;
  for (const Field& field : row.fields) {
    if (!is_scalar(without_optional(field.type()))) continue;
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

void fill_from_folder(const FolderColumn& folder, DateOrder date_order, void* row) {
  const Field& field = *folder.field;
  const ValueType* type = &field.type();
  void* value = member(row, field);
  try {
    if (!folder.value || (folder.value->empty() && !is_text(without_optional(*type).kind))) {
      if (!field.has_default) set_null(*type, value);
      return;
    }
    for (; type->kind == Kind::kOptional; type = &type->element()) value = type->emplace(value);
    require_utf8(*folder.value);
    read_scalar(*folder.value, {.date_order = date_order}, field, *type, value);
  } catch (const BadValue& error) {
    throw BadValue(std::string("in the folder's name, ") + error.what(), field.name);
  }
}

}  // namespace millrace::formats

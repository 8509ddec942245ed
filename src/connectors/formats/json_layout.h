#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "connectors/formats/conventions.h"
#include "connectors/formats/text_pieces.h"
#include "millrace/formats/json_io.h"

namespace millrace::formats {

/// What a JSON file's start says about the rest. Checkpoints hold it.
struct JsonLayout {
  enum class Shape : std::uint8_t {
    kLines,    ///< No object spans lines, so the file can be entered at any line.
    kObjects,  ///< They are indented, or run together.
    kArray
  };

  /// Checkpoints of version 1 have no bytes, and only JSON Lines. Options that are set win over what was stored.
  static JsonLayout from_bytes(const Bytes& bytes, const JsonReadOptions& options);
  Bytes to_bytes() const;

  Shape shape = Shape::kLines;
  FileConventions conventions{};
};

/// Sniffs each file for its `JsonLayout`, and cuts it as that requires.
TextCutter json_cutter(const ValueType& row, const JsonReadOptions& options);

/// The index of the field that a key names, or the number of fields.
inline std::size_t find_field(const std::vector<Field>& fields, std::string_view key) {
  auto found = std::ranges::find(fields, key, &Field::name);
  if (found == fields.end())
    found = std::ranges::find_if(fields, [key](const Field& field) { return are_same_name(key, field.name); });
  return static_cast<std::size_t>(found - fields.begin());
}

}  // namespace millrace::formats

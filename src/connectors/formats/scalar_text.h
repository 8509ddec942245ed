#pragma once

#include <string>
#include <string_view>

#include "connectors/formats/dates.h"
#include "connectors/formats/numerals.h"

// These functions convert between text and any value that has no parts.
namespace millrace::formats {

struct Conventions {
  NumberStyle numbers{};
  DateOrder date_order = DateOrder::kUnknown;
};

/// Returns the text without spaces and tabs at its ends.
inline std::string_view trimmed(std::string_view text) {
  const auto is_blank = [](char c) { return c == ' ' || c == '\t'; };
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

// These throw `BadValue`. Bytes are in base64, and text is taken to be UTF-8 already.
void read_scalar(std::string_view text, const Conventions& conventions, const Field& field, const ValueType& type,
                 void* value);
void write_scalar(const Field& field, const ValueType& type, const void* value, std::string& out);

void require_json(std::string_view text);

}  // namespace millrace::formats

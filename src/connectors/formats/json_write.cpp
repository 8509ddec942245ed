#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>

#include "connectors/formats/scalar_text.h"
#include "millrace/formats/json_io.h"

namespace millrace {
namespace formats {
namespace {

void write_string(std::string_view text, std::string& out) {
  require_utf8(text);
  out.push_back('"');
  for (const char c : text) {
    if (c == '"' || c == '\\') out.append({'\\', c});
    else if (c == '\n') out.append("\\n");
    else if (static_cast<unsigned char>(c) < ' ')
      fmt::format_to(std::back_inserter(out), "\\u{:04x}", static_cast<int>(c));
    else out.push_back(c);
  }
  out.push_back('"');
}

void write_plain_value(const Field& field, const ValueType& type, const void* value, const JsonWriteOptions& options,
                       std::string& out) {
  if (type.kind == Kind::kText) return write_string(as<std::string>(value), out);
  // JSON has no NaN or infinity. Polars refuses the bare words, and pyarrow a column that mixes strings with numbers.
  const bool is_non_finite = type.kind == Kind::kFloat && !std::isfinite(get_float(type, value));
  if (is_non_finite && !options.spells_non_finite) {
    out.append("null");
    return;
  }
  // Most readers pass a bare number through a double, which would alter a decimal.
  const bool is_string = is_non_finite || type.kind == Kind::kBytes || type.kind == Kind::kDecimal ||
                         ((type.kind == Kind::kTime || type.kind == Kind::kDate) && field.epoch_unit.count() <= 0);
  if (is_string) out.push_back('"');
  const auto start = std::ssize(out);
  write_scalar(field, type, value, out);
  // In valid JSON, a line ending can only be white space.
  if (type.kind == Kind::kRawJson)
    std::replace_if(out.begin() + start, out.end(), [](char c) { return c == '\n' || c == '\r'; }, ' ');
  if (is_string) out.push_back('"');
}

void write_value(const Field& field, const ValueType& type, const void* value, const JsonWriteOptions& options,
                 std::string& out) {
  if (is_scalar(type)) return write_plain_value(field, type, value, options, out);
  if (type.kind == Kind::kOptional) {
    if (const void* inner = type.value_or_null(value)) return write_value(field, type.element(), inner, options, out);
    out.append("null");
    return;
  }
  out.push_back(type.kind == Kind::kList ? '[' : '{');
  const std::size_t start = out.size();
  const auto write_part = [&](std::string_view key, const Field& described, const ValueType& part_type,
                              const void* part) {
    if (out.size() > start) out.push_back(',');
    try {
      if (type.kind != Kind::kList) {
        write_string(key, out);
        out.push_back(':');
      }
      write_value(described, part_type, part, options, out);
    } catch (const BadValue& error) {
      throw type.kind == Kind::kList ? error : error.within(key);
    }
  };
  for (const Field& each : type.fields) write_part(each.name, each, each.type(), member(value, each));
  if (type.kind != Kind::kStruct)
    type.for_each(value,
                  [&](std::string_view key, const void* element) { write_part(key, field, type.element(), element); });
  out.push_back(type.kind == Kind::kList ? ']' : '}');
}

}  // namespace
}  // namespace formats

void detail::write_json(const ValueType& type, const void* value, const JsonWriteOptions& options, std::string& out) {
  try {
    formats::write_value(Field(), type, value, options, out);
  } catch (const formats::BadValue& error) {
    throw std::invalid_argument(error.describe("field"));
  }
}

}  // namespace millrace

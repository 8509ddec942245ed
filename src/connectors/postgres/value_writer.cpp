#include "connectors/postgres/value_writer.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>

#include "connectors/formats/scalar_text.h"
#include "connectors/postgres/types.h"

namespace millrace::postgres {
namespace {

using formats::as;
using formats::Kind;

/// An epoch unit says how a time is written in a file. A column has a type for times.
formats::Field without_epoch_unit(formats::Field field) {
  field.epoch_unit = {};
  return field;
}

/// Looks inside optionals. Returns null if one is empty.
const void* present_value(const formats::ValueType& type, const void* value) {
  if (type.kind != Kind::kOptional) return value;
  const void* inner = type.value_or_null(value);
  return inner != nullptr ? present_value(type.element(), inner) : nullptr;
}

/// Bytes that are not UTF-8 are escaped too. The server still refuses them, but the row can then be shown and stored.
void escape_for_copy(std::string_view text, std::string& out) {
  const auto is_unusual = [](unsigned char byte) { return byte < ' ' || byte == '\\' || byte >= 0x80; };
  if (std::ranges::none_of(text, is_unusual)) {
    out += text;
    return;
  }
  const bool is_valid = is_utf8(text);
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (const std::size_t named = std::string_view("\\\t\n\r").find(c); named != std::string_view::npos) {
      out += '\\';
      out += "\\tnr"[named];
    } else if (byte < ' ' || (byte >= 0x80 && !is_valid)) {
      fmt::format_to(std::back_inserter(out), "\\{:03o}", byte);
    } else {
      out += c;
    }
  }
}

void write_interval(formats::Wide nanoseconds, std::string& out) {
  constexpr std::int64_t kSecond = 1'000'000'000;
  const formats::Wide size = nanoseconds < 0 ? -nanoseconds : nanoseconds;
  const formats::Wide seconds = size / kSecond;
  fmt::format_to(std::back_inserter(out), "{}{}:{:02}:{:02}.{:09}", nanoseconds < 0 ? "-" : "", seconds / 3'600,
                 seconds / 60 % 60, seconds % 60, size % kSecond);
}

}  // namespace

ValueWriter::ValueWriter(const formats::Field& field)
    : field_(without_epoch_unit(field)),
      declared_(&field.type()),
      scalar_(&scalar_type_of(field)),
      plain_(field_, *scalar_) {
  if (FieldShape::of(field).is_list) list_ = &formats::without_optional(*declared_);
}

void ValueWriter::write_cell(const void* row, std::string& out) const {
  const void* value = present_value(*declared_, formats::member(row, field_));
  if (value == nullptr) {
    out += "\\N";
  } else if (list_ != nullptr) {
    std::string array;
    write_list(value, array);
    escape_for_copy(array, out);
  } else if (scalar_->kind == Kind::kText || scalar_->kind == Kind::kRawJson) {
    escape_for_copy(as<std::string>(value), out);
  } else {
    // Of the other values only bytes have a backslash, which comes first.
    if (scalar_->kind == Kind::kBytes) out += '\\';
    write_scalar(value, out);
  }
}

std::optional<std::string> ValueWriter::to_parameter(const void* row) const {
  const void* value = present_value(*declared_, formats::member(row, field_));
  if (value == nullptr) return std::nullopt;
  std::string text;
  if (list_ != nullptr) {
    write_list(value, text);
  } else {
    write_scalar(value, text);
  }
  // The library would take a zero byte for the end of the parameter.
  if (text.find('\0') != std::string::npos)
    throw formats::BadValue::of(text, "has a zero byte, which text in PostgreSQL cannot hold");
  return text;
}

void ValueWriter::write_scalar(const void* value, std::string& out) const {
  using Microseconds = std::chrono::sys_time<std::chrono::microseconds>;
  const Kind kind = scalar_->kind;
  if (kind == Kind::kText || kind == Kind::kRawJson) {
    out += as<std::string>(value);
  } else if (kind == Kind::kBytes) {
    out += "\\x";
    out += absl::BytesToHexString(as<std::string>(value));
  } else if (kind == Kind::kDuration) {
    write_interval(formats::get_nanoseconds(*scalar_, value), out);
  } else if (kind == Kind::kFloat && std::isnan(formats::get_float(*scalar_, value))) {
    out += "NaN";
  } else if (kind == Kind::kTime && scalar_->tick < std::chrono::microseconds(1)) {
    // The server would round to the nearest microsecond, which can be in the next day.
    Microseconds time;
    formats::set_nanoseconds(detail::value_type<Microseconds>(), &time, formats::get_nanoseconds(*scalar_, value));
    formats::write_time(detail::value_type<Microseconds>(), &time, out);
  } else {
    std::array<char, formats::PlainWriter::kMostBytes> text{};
    if (const char* end = plain_.write(value, text.data())) {
      out += std::string_view(text.data(), end);
    } else {
      formats::write_scalar(field_, *scalar_, value, out);
    }
  }
}

void ValueWriter::write_list(const void* list, std::string& out) const {
  out += '{';
  std::string_view separator;
  list_->for_each(list, [&](std::string_view, const void* element) {
    out += std::exchange(separator, ",");
    const void* value = present_value(list_->element(), element);
    if (value == nullptr) {
      out += "NULL";
      return;
    }
    std::string text;
    write_scalar(value, text);
    out += '"' + absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}}) + '"';
  });
  out += '}';
}

std::optional<std::string> to_parameter(const detail::ValueType& (*type)(), const void* value) {
  return ValueWriter({.name = "parameter", .type = type}).to_parameter(value);
}

}  // namespace millrace::postgres

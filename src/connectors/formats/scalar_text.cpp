#include "connectors/formats/scalar_text.h"

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>
#include <re2/re2.h>
#include <simdjson.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <iterator>

namespace millrace::formats {
namespace {

/// Returns false if the text is no count.
bool read_epoch_count(std::string_view text, const Field& field, const ValueType& type, void* value) {
  const std::int64_t unit = field.epoch_unit.count();
  const std::size_t point = std::min(text.find('.'), text.size());
  std::int64_t whole = 0;
  double number = 0;
  if (unit <= 0 || !absl::SimpleAtod(text, &number)) return false;
  // The parts are read apart, since a double has too few digits for both.
  if (text.find_first_of("eE") == std::string_view::npos && absl::SimpleAtoi(text.substr(0, point), &whole)) {
    double fraction = 0;
    std::from_chars(text.begin() + point, text.end(), fraction);
    set_nanoseconds(type, value,
                    Wide{whole} * unit + std::llround(std::copysign(fraction, number) * static_cast<double>(unit)));
  } else if (std::abs(number) < 0x1p63) {
    // It is rounded to microseconds, which is all the precision that it has.
    set_nanoseconds(type, value, static_cast<Wide>(std::round(number * static_cast<double>(unit) / 1e3)) * 1'000);
  } else {
    throw BadValue::of(text, "is out of range for a time");
  }
  return true;
}

void write_epoch_count(const Field& field, Wide nanoseconds, std::string& out) {
  const std::int64_t unit = field.epoch_unit.count();
  const Wide size = nanoseconds < 0 ? -nanoseconds : nanoseconds;
  fmt::format_to(std::back_inserter(out), "{}{}", nanoseconds < 0 ? "-" : "", size / unit);
  if (size % unit == 0) return;
  const std::string fraction = fmt::format("{:.15f}", static_cast<double>(size % unit) / static_cast<double>(unit));
  out.append(fraction, 1, fraction.find_last_not_of('0'));
}

void write_float(const Field& field, const ValueType& type, const void* value, std::string& out) {
  const auto end = std::back_inserter(out);
  if (field.decimals) {
    fmt::format_to(end, "{:.{}f}", get_float(type, value), *field.decimals);
    return;
  }
  const std::size_t start = out.size();
  if (type.size == sizeof(float)) {
    fmt::format_to(end, "{}", as<float>(value));
  } else {
    fmt::format_to(end, "{}", as<double>(value));
  }
  // Readers guess a column's type from its first rows. If those look like integers, DuckDB rounds the rest.
  const auto fits_an_integer = [](char c) { return c == '-' || (c >= '0' && c <= '9'); };
  if (std::ranges::all_of(std::string_view(out).substr(start), fits_an_integer)) out += ".0";
}

/// Reads hours, minutes and perhaps seconds, as a time of day or a stopwatch shows them.
void read_clock(std::string_view text, const ValueType& type, void* value) {
  static const RE2 grammar(R"((-?)(\d{1,15}):([0-5]\d)(?::([0-5]\d(?:\.\d{1,9})?))?)");
  std::string sign;
  std::int64_t hours = 0;
  int minutes = 0;
  std::string seconds;
  if (!RE2::FullMatch(text, grammar, &sign, &hours, &minutes, &seconds))
    throw BadValue::of(text, "is not a duration or a time of day, such as 13:45:30.5");
  constexpr Wide kMinute = 60'000'000'000;
  const Wide size = (((Wide{hours} * 60) + minutes) * kMinute) + (seconds.empty() ? 0 : Decimal(seconds).to_units(9));
  set_duration(type, value, sign.empty() ? size : -size);
}

}  // namespace

void read_scalar(std::string_view text, const Conventions& conventions, const Field& field, const ValueType& type,
                 void* value) {
  switch (type.kind) {
    case Kind::kText:
      as<std::string>(value) = text;
      break;
    case Kind::kRawJson:
      require_json(text);
      as<std::string>(value) = text;
      break;
    case Kind::kBytes:
      if (!absl::Base64Unescape(text, &as<std::string>(value))) throw BadValue::of(text, "is not base64");
      break;
    case Kind::kBool:
      if (!absl::SimpleAtob(trimmed(text), &as<bool>(value))) throw BadValue::of(text, "is neither true nor false");
      break;
    case Kind::kTime:
    case Kind::kDate:
      if (!read_epoch_count(trimmed(text), field, type, value))
        read_time(trimmed(text), conventions.date_order, type, value);
      break;
    case Kind::kDuration:
      if (text.find(':') != std::string_view::npos) {
        read_clock(trimmed(text), type, value);
      } else {
        read_number(trimmed(text), conventions.numbers, detail::value_type<std::int64_t>(), value);
      }
      break;
    default:
      read_number(trimmed(text), conventions.numbers, type, value);
  }
}

void write_scalar(const Field& field, const ValueType& type, const void* value, std::string& out) {
  const auto end = std::back_inserter(out);
  switch (type.kind) {
    case Kind::kText:
      require_utf8(as<std::string>(value));
      out += as<std::string>(value);
      break;
    case Kind::kRawJson:
      require_json(as<std::string>(value));
      out += as<std::string>(value);
      break;
    case Kind::kBytes:
      out += absl::Base64Escape(as<std::string>(value));
      break;
    case Kind::kBool:
      out += as<bool>(value) ? "true" : "false";
      break;
    case Kind::kTime:
    case Kind::kDate:
      if (field.epoch_unit.count() > 0) {
        write_epoch_count(field, get_nanoseconds(type, value), out);
      } else {
        write_time(type, value, out);
      }
      break;
    case Kind::kDuration:
      fmt::format_to(end, "{}", as<std::int64_t>(value));
      break;
    case Kind::kDecimal:
      if (field.decimals) require_places(as<Decimal>(value), *field.decimals);
      out += as<Decimal>(value).to_string(field.decimals.value_or(0));
      break;
    case Kind::kFloat:
      write_float(field, type, value, out);
      break;
    default:
      fmt::format_to(end, "{}", get_integer(type, value));
  }
}

void require_json(std::string_view text) {
  thread_local simdjson::dom::parser parser;
  const simdjson::error_code error = parser.parse(text.data(), text.size()).error();
  if (error != simdjson::SUCCESS && error != simdjson::BIGINT_ERROR) throw BadValue::of(text, "is not JSON");
}

}  // namespace millrace::formats

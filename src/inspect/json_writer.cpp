#include "inspect/json_writer.h"

#include <fmt/format.h>

#include <array>
#include <boost/algorithm/hex.hpp>
#include <charconv>
#include <cmath>
#include <iterator>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <utility>

#include "base/json_text.h"
#include "millrace/io/encoding.h"

namespace millrace::inspect {
namespace {

/// A double holds every integer up to this one exactly.
constexpr std::int64_t kLargestExactInteger = (std::int64_t{1} << 53U) - 1;

template <class Number>
void put_digits(Number number, bool is_quoted, JsonWriter& out) {
  std::array<char, 32> digits{};
  const char* const end = std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr;
  const std::string_view text(digits.data(), end);
  if (is_quoted) out.put_raw('"');
  out.put_raw(text);
  if (is_quoted) out.put_raw('"');
  // Without a fraction, a reader would take -0.0 for the integer 0.
  if (std::is_floating_point_v<Number> && text.find_first_of(".e") == std::string_view::npos) out.put_raw(".0");
}

template <class Real>
void put_any_real(Real value, JsonWriter& out) {
  if (std::isnan(value)) return out.put_raw(R"("NaN")");
  if (std::isinf(value)) return out.put_raw(value > 0 ? R"("Infinity")" : R"("-Infinity")");
  put_digits(value, false, out);
}

/// Whether every byte stands for itself in a JSON string. The loop has no early exit, so that it is vectorised.
bool is_plain_ascii(std::string_view text) {
  unsigned char has_other = 0;
  for (const char each : text) {
    const auto byte = static_cast<unsigned char>(each);
    has_other |= static_cast<unsigned char>(byte < ' ' || byte > '~' || byte == '"' || byte == '\\');
  }
  return has_other == 0;
}

}  // namespace

void JsonWriter::put_integer(std::int64_t value) {
  put_digits(value, value > kLargestExactInteger || value < -kLargestExactInteger, *this);
}

void JsonWriter::put_integer(std::uint64_t value) {
  put_digits(value, std::cmp_greater(value, kLargestExactInteger), *this);
}

void JsonWriter::put_real(double value) { put_any_real(value, *this); }
void JsonWriter::put_real(float value) { put_any_real(value, *this); }

void JsonWriter::put_text(std::string_view bytes) {
  if (is_plain_ascii(bytes)) {
    put_raw('"');
    put_raw(bytes);
    put_raw('"');
  } else if (is_utf8(bytes)) {
    put_raw(detail::as_json_string(bytes));
  } else {
    put_raw(R"({"hex":)");
    put_hex(bytes);
    put_raw('}');
  }
}

void JsonWriter::put_hex(std::string_view bytes) {
  std::string digits(2 * bytes.size(), '0');
  boost::algorithm::hex_lower(bytes.begin(), bytes.end(), digits.begin());
  put_raw('"');
  put_raw(digits);
  put_raw('"');
}

void JsonWriter::put_time(Timestamp time) {
  if (time != last_time_ || last_time_text_.empty()) {
    last_time_ = time;
    last_time_text_ = time_text(time);
  }
  put_text(last_time_text_);
}

void JsonWriter::put_window(const Window& window) {
  if (window.is_global()) return put_raw(R"("global")");
  put_raw(R"({"start":)");
  put_time(window.start);
  put_raw(R"(,"end":)");
  put_time(window.end);
  if (window.extra) {
    put_raw(R"(,"extra":)");
    put_text(window.extra_bytes());
  }
  put_raw('}');
}

void JsonWriter::put_json(const Json& value) {
  if (value.is_null()) return put_raw("null");
  if (value.is_boolean()) return put_bool(value.get<bool>());
  if (value.is_number_unsigned()) return put_integer(value.get<std::uint64_t>());
  if (value.is_number_integer()) return put_integer(value.get<std::int64_t>());
  if (value.is_number_float()) return put_real(value.get<double>());
  if (value.is_string()) return put_text(value.get_ref<const std::string&>());
  if (value.is_binary()) return put_text(std::string(value.get_binary().begin(), value.get_binary().end()));

  put_raw(value.is_object() ? '{' : '[');
  for (auto item = value.begin(); item != value.end(); ++item) {
    if (item != value.begin()) put_raw(',');
    if (value.is_object()) {
      if (!is_utf8(item.key())) throw std::runtime_error("a stored JSON object has a name that is not UTF-8");
      put_text(item.key());
      put_raw(':');
    }
    put_json(*item);
  }
  put_raw(value.is_object() ? '}' : ']');
}

std::string to_json_text(const Json& value) {
  JsonWriter out;
  out.put_json(value);
  return std::string(out.text());
}

std::string time_text(Timestamp time) {
  if (time == kMinTimestamp) return "min";
  if (time == kMaxTimestamp) return "max";
  if (time == kNoTime) return "never";
  return format_time(time);
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const auto character = detail::TextCharacter::first_of(text);
    text.remove_prefix(character.bytes.size());
    if (character.is_valid() && !character.acts_on_terminal()) {
      shown += character.bytes;
      continue;
    }
    for (const char byte : character.bytes) shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
  }
  return shown;
}

}  // namespace millrace::inspect

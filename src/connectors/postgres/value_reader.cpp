#include "connectors/postgres/value_reader.h"

#include <absl/strings/escaping.h>
#include <absl/strings/strip.h>

#include <charconv>
#include <chrono>
#include <cstdint>
#include <string>

namespace millrace::postgres {
namespace {

constexpr formats::Wide kNanosecondsInSecond = 1'000'000'000;
constexpr formats::Wide kNanosecondsInDay = 86'400 * kNanosecondsInSecond;

template <class Number>
bool parse_whole_text(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

/// Takes the parts of a date, a time or an interval from the front of its text.
class TimeScanner {
 public:
  TimeScanner(std::string_view text, std::string_view fault) : text_(text), rest_(text), fault_(fault) {}

  bool is_next(std::string_view part) const { return rest_.starts_with(part); }
  bool take(std::string_view part) { return absl::ConsumePrefix(&rest_, part); }
  bool is_at_end() const { return rest_.empty(); }

  void require(bool is_so) const {
    if (!is_so) throw formats::BadValue::of(text_, fault_);
  }

  /// Returns -1 after a minus sign, and otherwise 1.
  int take_sign() {
    if (take("-")) return -1;
    take("+");
    return 1;
  }

  std::uint32_t take_number() {
    std::uint32_t number = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
    require(error == std::errc());
    rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
    return number;
  }

  /// Takes hours, and then any minutes, seconds and fraction. Returns nanoseconds.
  formats::Wide take_clock() {
    formats::Wide seconds = formats::Wide{take_number()} * 3'600;
    if (take(":")) seconds += formats::Wide{take_number()} * 60;
    if (take(":")) seconds += take_number();
    formats::Wide fraction = 0;
    if (take(".")) {
      const std::size_t before = rest_.size();
      fraction = take_number();
      for (std::size_t digits = before - rest_.size(); digits < 9; ++digits) fraction *= 10;
    }
    return (seconds * kNanosecondsInSecond) + fraction;
  }

 private:
  std::string_view text_;
  std::string_view rest_;
  std::string_view fault_;
};

/// Reads "2026-01-31", perhaps with " 12:00:00.5" and an offset such as "+05:30". Returns nanoseconds since the epoch.
formats::Wide parse_time(std::string_view text) {
  TimeScanner in(text, "is not a time of the years 1 to 9999");
  const std::uint32_t written_year = in.take_number();
  in.require(written_year <= 10'000 && in.take("-"));
  const std::chrono::month month(in.take_number());
  in.require(in.take("-"));
  const std::chrono::day day(in.take_number());

  formats::Wide into_day = 0;
  if (!in.is_next(" BC") && in.take(" ")) into_day = in.take_clock();
  if (in.is_next("+") || in.is_next("-")) {
    const int sign = in.take_sign();
    into_day -= sign * in.take_clock();
  }
  // West of Greenwich, the first hours of the year 1 are shown in the year before it.
  const std::chrono::year year(in.take(" BC") ? 1 - static_cast<int>(written_year) : static_cast<int>(written_year));
  in.require(in.is_at_end());
  return (std::chrono::sys_days(year / month / day).time_since_epoch().count() * kNanosecondsInDay) + into_day;
}

/// Reads "-3 days +04:05:06.5", or either half of that. Returns nanoseconds.
formats::Wide parse_interval(std::string_view text) {
  TimeScanner in(text, "has no fixed length");
  formats::Wide total = 0;
  if (text.find(" day") != std::string_view::npos) {
    const int sign = in.take_sign();
    total = sign * kNanosecondsInDay * in.take_number();
    in.require(in.take(" days") || in.take(" day"));
    in.take(" ");
  }
  if (!in.is_at_end()) {
    const int sign = in.take_sign();
    total += sign * in.take_clock();
  }
  in.require(in.is_at_end());
  return total;
}

formats::Wide parse_integer(std::string_view text) {
  if (std::int64_t small = 0; parse_whole_text(text, small)) return small;
  Decimal number;
  if (!formats::read_decimal(text, &number) || number.places() > 0)
    throw formats::BadValue::of(text, "is not a whole number");
  return number.to_units(0);
}

/// Returns false if the text is not of that type.
bool parse_scalar(std::string_view text, const formats::ValueType& type, void* value) {
  using formats::as;
  switch (type.kind) {
    using enum formats::Kind;
    case kBool:
      as<bool>(value) = text == "t";
      return true;
    case kSigned:
    case kUnsigned:
      formats::set_number(type, value, parse_integer(text));
      return true;
    case kFloat:
      if (type.size == sizeof(float)) return parse_whole_text(text, as<float>(value));
      return parse_whole_text(text, as<double>(value));
    case kDecimal:
      return formats::read_decimal(text, value);
    case kBytes:
      return absl::ConsumePrefix(&text, "\\x") && absl::HexStringToBytes(text, &as<std::string>(value));
    case kTime:
    case kDate:
      formats::set_nanoseconds(type, value, parse_time(text));
      return true;
    case kDuration:
      formats::set_duration(type, value, parse_interval(text));
      return true;
    case kText:
    case kRawJson:
      as<std::string>(value) = text;
      return true;
    default:
      return false;
  }
}

/// Reads an array such as {1,NULL,"a \"b\""}.
void parse_array(std::string_view text, const formats::ValueType& type, void* list) {
  if (!text.starts_with('{') || text.starts_with("{{") || !text.ends_with('}'))
    throw formats::BadValue::of(text, "is not an array of one dimension that starts at 1");
  type.clear(list);
  const std::string_view items = text.substr(1, text.size() - 2);
  for (std::size_t at = 0; at < items.size(); ++at) {
    const bool is_quoted = items[at] == '"';
    std::string item;
    for (bool is_in_quotes = false; at < items.size() && (is_in_quotes || items[at] != ','); ++at) {
      if (items[at] == '"') {
        is_in_quotes = !is_in_quotes;
        continue;
      }
      if (items[at] == '\\' && at + 1 < items.size()) ++at;
      item += items[at];
    }
    std::optional<std::string_view> element_text;
    if (is_quoted || item != "NULL") element_text = item;
    type.add(list, {}, [&](void* element) { read_value(element_text, type.element(), element); });
  }
}

}  // namespace

void read_value(std::optional<std::string_view> text, const formats::ValueType& type, void* value) {
  if (!text) {
    formats::set_null(type, value);
  } else if (type.kind == formats::Kind::kOptional) {
    read_value(text, type.element(), type.emplace(value));
  } else if (type.kind == formats::Kind::kList) {
    parse_array(*text, type, value);
  } else if (!parse_scalar(*text, type, value)) {
    throw formats::BadValue::of(*text, "is not a value that the field can hold");
  }
}

}  // namespace millrace::postgres

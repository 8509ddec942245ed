#include "millrace/options/flag_value.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <span>

#include "options/flag_name.h"

namespace millrace::detail {
namespace {

struct UnitName {
  std::string_view name;
  std::uint64_t size;
};

// Largest first, so that formatting finds the shortest text.
constexpr auto kByteUnits = std::to_array<UnitName>({{"TiB", 1ULL << 40U},
                                                     {"TB", 1'000'000'000'000},
                                                     {"GiB", 1U << 30U},
                                                     {"GB", 1'000'000'000},
                                                     {"MiB", 1U << 20U},
                                                     {"MB", 1'000'000},
                                                     {"KiB", 1U << 10U},
                                                     {"KB", 1000},
                                                     {"B", 1},
                                                     {"T", 1ULL << 40U},
                                                     {"G", 1U << 30U},
                                                     {"M", 1U << 20U},
                                                     {"K", 1U << 10U},
                                                     {"", 1}});

constexpr auto kTimeUnits = std::to_array<UnitName>({{"d", 86'400'000'000'000},
                                                     {"h", 3'600'000'000'000},
                                                     {"min", 60'000'000'000},
                                                     {"m", 60'000'000'000},
                                                     {"s", 1'000'000'000},
                                                     {"ms", 1'000'000},
                                                     {"us", 1000},
                                                     {"ns", 1}});

template <class Number>
std::optional<Number> whole_text_as(std::string_view text) {
  Number number{};
  const char* const end = std::to_address(text.end());
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, number);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

/// A number and a unit, as a count of the smallest unit.
std::optional<std::int64_t> parse_quantity(std::string_view text, std::span<const UnitName> units) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::size_t unit_start = std::min(text.find_first_not_of(' ', digits), text.size());
  const std::string unit_name = lower_case(text.substr(unit_start));
  const auto unit = std::ranges::find(units, unit_name, [](const UnitName& each) { return lower_case(each.name); });
  const std::optional<double> number = whole_text_as<double>(text.substr(0, digits));
  if (unit == units.end() || !number) return std::nullopt;
  const double total = std::round(*number * static_cast<double>(unit->size));
  return total < 0x1p63 ? std::optional(static_cast<std::int64_t>(total)) : std::nullopt;
}

std::string format_quantity(std::int64_t count, std::span<const UnitName> units) {
  const auto divides = [count](const UnitName& unit) { return count % static_cast<std::int64_t>(unit.size) == 0; };
  const UnitName& unit = *std::ranges::find_if(units, divides);
  return fmt::format("{}{}", count / static_cast<std::int64_t>(unit.size), unit.name);
}

}  // namespace

bool parse_bool(std::string_view text) {
  const std::string word = lower_case(text);
  if (word == "true" || word == "1" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "0" || word == "no" || word == "off") return false;
  throw std::invalid_argument("true or false");
}

std::int64_t parse_signed(std::string_view text, std::int64_t least, std::int64_t most) {
  const std::optional<std::int64_t> number = whole_text_as<std::int64_t>(text);
  if (number && *number >= least && *number <= most) return *number;
  throw std::invalid_argument(fmt::format("a whole number from {} to {}", least, most));
}

std::uint64_t parse_unsigned(std::string_view text, std::uint64_t most) {
  const std::optional<std::uint64_t> number = whole_text_as<std::uint64_t>(text);
  if (number && *number <= most) return *number;
  throw std::invalid_argument(number ? fmt::format("a whole number up to {}", most) : "a whole number, not negative");
}

double parse_real(std::string_view text) {
  if (const std::optional<double> number = whole_text_as<double>(text)) return *number;
  throw std::invalid_argument("a number such as 0.25");
}

ByteSize parse_byte_size(std::string_view text) {
  if (const auto bytes = parse_quantity(text, kByteUnits)) return {static_cast<std::uint64_t>(*bytes)};
  throw std::invalid_argument("a size such as 200MB or 1.5GiB");
}

std::int64_t parse_duration(std::string_view text, std::chrono::nanoseconds unit) {
  if (text == "0") return 0;
  const bool negative = text.starts_with('-');
  const std::optional<std::int64_t> nanoseconds = parse_quantity(text.substr(negative ? 1 : 0), kTimeUnits);
  if (!nanoseconds) throw std::invalid_argument("a duration with a unit, such as 500ms, 30s, 10min or 2h");
  if (*nanoseconds % unit.count() != 0) throw std::invalid_argument("a multiple of " + format_duration(unit));
  return (negative ? -*nanoseconds : *nanoseconds) / unit.count();
}

std::string format_real(double value) { return fmt::to_string(value); }

std::string format_byte_size(ByteSize size) {
  return size.bytes == 0 ? "0B" : format_quantity(static_cast<std::int64_t>(size.bytes), kByteUnits);
}

std::string format_duration(std::chrono::nanoseconds duration) {
  return duration.count() == 0 ? "0s" : format_quantity(duration.count(), kTimeUnits);
}

}  // namespace millrace::detail

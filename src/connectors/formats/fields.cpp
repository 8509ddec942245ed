#include "connectors/formats/fields.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "base/substrings.h"
#include "millrace/coders/print.h"
#include "millrace/io/encoding.h"

namespace millrace {

std::vector<std::string> detail::split_field_names(std::string_view list) {
  std::vector<std::string> names;
  for (std::string_view name : absl::StrSplit(list, ',')) {
    name = absl::StripAsciiWhitespace(name);
    names.emplace_back(detail::without_trailing(name, "_"));
  }
  return names;
}

namespace formats {

BadValue BadValue::of(std::string_view value, std::string_view fault) {
  constexpr std::size_t kMostShown = 300;
  return BadValue(fmt::format("{} {}", detail::printed(std::string(value.substr(0, kMostShown))), fault));
}

BadValue BadValue::within(std::string_view name) const {
  constexpr std::size_t kLongestPlace = 200;
  if (place_.size() > kLongestPlace) return *this;
  return BadValue(what(), fmt::format("{}{}{}", name.substr(0, kLongestPlace),
                                      place_.empty() || place_.starts_with('[') ? "" : ".", place_));
}

std::string BadValue::describe(std::string_view noun) const {
  return place_.empty() ? what() : fmt::format("{} {:?}: {}", noun, place_, what());
}

bool is_required(const Field& field) {
  const Kind kind = field.type().kind;
  return !field.has_default && kind != Kind::kOptional && kind != Kind::kList && kind != Kind::kMap &&
         kind != Kind::kRawJson;
}

void set_null(const ValueType& type, void* value) {
  if (type.kind == Kind::kRawJson) as<std::string>(value) = "null";
  else if (type.clear != nullptr) type.clear(value);
  else throw BadValue("it has no value, and the field is not a std::optional");
}

bool are_same_name(std::string_view a, std::string_view b) {
  const auto next = [](std::string_view& text) -> int {
    for (; !text.empty(); text.remove_prefix(1)) {
      const auto c = static_cast<unsigned char>(text.front());
      if (text.starts_with("\xC2\xA0")) {
        text.remove_prefix(1);
      } else if (c != '_' && c != '-' && !absl::ascii_isspace(c)) {
        text.remove_prefix(1);
        return static_cast<unsigned char>(absl::ascii_tolower(c));
      }
    }
    return -1;
  };
  for (int c = next(a); c == next(b); c = next(a)) {
    if (c < 0) return true;
  }
  return false;
}

int find_name(const Field& field, const std::vector<std::string>& names) {
  for (const bool is_exact : {true, false}) {
    int found = -1;
    for (int index = 0; const std::string& name : names) {
      if (is_exact ? name == field.name : are_same_name(name, field.name)) {
        if (found >= 0)
          throw std::runtime_error(
              fmt::format("columns {} and {} are both named like \"{}\"", found + 1, index + 1, field.name));
        found = index;
      }
      ++index;
    }
    if (found >= 0) return found;
  }
  return -1;
}

void set_number(const ValueType& type, void* value, Wide number) {
  if (type.kind == Kind::kFloat) return set_number(type, value, static_cast<double>(number));
  if (type.kind == Kind::kDecimal) {
    as<Decimal>(value) = Decimal::from_units(number, 0);
    return;
  }
  const auto bits =
      static_cast<unsigned>(type.kind == Kind::kBool ? 1 : 8 * type.size - (type.kind == Kind::kSigned ? 1 : 0));
  const Wide most = (Wide{1} << bits) - 1;
  const Wide least = type.kind == Kind::kSigned ? -most - 1 : 0;
  if (number < least || number > most)
    throw BadValue(fmt::format("{} is outside the field's range, {} to {}", number, least, most));
  static_assert(std::endian::native == std::endian::little);
  // A constant size spares the commonest type a call.
  if (type.size == sizeof(std::int64_t)) {
    std::memcpy(value, &number, sizeof(std::int64_t));
  } else {
    std::memcpy(value, &number, type.size);
  }
}

void set_number(const ValueType& type, void* value, double number) {
  if (type.kind == Kind::kDecimal) {
    if (!read_decimal(fmt::to_string(number), value)) throw BadValue(fmt::format("a Decimal cannot be {}", number));
  } else if (type.kind != Kind::kFloat) {
    if (number != std::trunc(number)) throw BadValue(fmt::format("{} is not a whole number", number));
    if (std::abs(number) > 0x1p53) throw BadValue(fmt::format("{} is too large to be an exact integer", number));
    set_number(type, value, static_cast<Wide>(number));
  } else if (type.size == sizeof(double)) {
    as<double>(value) = number;
  } else if (std::isfinite(number) && std::abs(number) >= 0x1.ffffffp127) {
    throw BadValue(fmt::format("{} is too large for a float", number));
  } else {
    as<float>(value) = static_cast<float>(number);
  }
}

void set_duration(const ValueType& type, void* value, Wide nanoseconds) {
  const Wide ticks = nanoseconds / type.tick.count();
  if (ticks * type.tick.count() != nanoseconds) {
    throw BadValue(fmt::format("{} seconds is not a whole number of the field's unit; give the field a finer one",
                               Decimal::from_units(nanoseconds, 9)));
  }
  set_number(detail::value_type<std::int64_t>(), value, ticks);
}

bool read_decimal(std::string_view text, void* value) {
  try {
    const std::optional<Decimal> number = Decimal::parse(text);
    if (number) as<Decimal>(value) = *number;
    return number.has_value();
  } catch (const std::overflow_error& error) {
    throw BadValue(error.what());
  }
}

void require_places(const Decimal& number, int places) {
  if (number.places() <= places) return;
  throw BadValue(
      fmt::format("{} has more than the field's {} places; call round({}) on it, or give the field decimals({})",
                  number, places, places, number.places()));
}

Wide get_integer(const ValueType& type, const void* value) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, value, type.size);
  const auto unused = static_cast<unsigned>(64 - 8 * type.size);
  return type.kind == Kind::kSigned ? Wide{static_cast<std::int64_t>(bits << unused) >> unused} : Wide{bits};
}

void set_nanoseconds(const ValueType& type, void* value, Wide nanoseconds) {
  const std::int64_t tick = type.tick.count();
  const Wide ticks = (nanoseconds - (nanoseconds < 0 ? tick - 1 : 0)) / tick;
  constexpr Wide kSecond = 1'000'000'000;
  if (nanoseconds < kFirstSecond * kSecond || nanoseconds >= (kLastSecond + 1) * kSecond ||
      ticks != static_cast<std::int64_t>(ticks))
    throw BadValue("the time is out of range; is it in another unit?");
  as<std::int64_t>(value) = static_cast<std::int64_t>(ticks);
}

void require_utf8(std::string_view text) {
  if (!is_utf8(text)) throw BadValue::of(text, "is not UTF-8; save the text as UTF-8, or make the field Bytes");
}

}  // namespace formats
}  // namespace millrace

#pragma once

#include <array>
#include <bit>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <limits>
#include <new>
#include <string>
#include <string_view>

#include "base/digits.h"
#include "connectors/formats/byte_lane.h"
#include "connectors/formats/scalar_text.h"

// Reads values that are written as programs write them, as nearly all are. Each function gives exactly what
// `read_scalar` would, or else returns false and leaves the value to that. The text must be followed by padding.
namespace millrace::formats {

inline constexpr std::array<std::uint64_t, 10> kPowersOfTen{1,       10,        100,        1'000,       10'000,
                                                            100'000, 1'000'000, 10'000'000, 100'000'000, 1'000'000'000};

/// The count must be from 1 to 8.
inline bool read_short_digits(const char* from, std::size_t count, std::uint64_t& number) {
  const std::uint64_t values = (detail::load_word(from) ^ detail::kZeroDigits) << (8 * (8 - count));
  number = detail::join_digits(values);
  return detail::bytes_above_nine(values) == 0;
}

/// Reads from 1 to 19 digits, which cannot overflow.
inline bool read_digits(std::string_view text, std::uint64_t& number) {
  if (text.size() - 1 < 8) return read_short_digits(text.data(), text.size(), number);
  if (text.empty() || text.size() > 19) return false;
  std::size_t at = ((text.size() - 1) % 8) + 1;
  bool are_digits = read_short_digits(text.data(), at, number);
  for (std::uint64_t eight = 0; at < text.size(); at += 8) {
    are_digits &= read_short_digits(&text[at], 8, eight);
    number = (number * kPowersOfTen[8]) + eight;
  }
  return are_digits;
}

inline bool take_minus(std::string_view& text) {
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative ? 1 : 0);
  return is_negative;
}

template <class Integer>
bool read_plain_integer(std::string_view text, void* value) {
  const bool is_negative = std::is_signed_v<Integer> && take_minus(text);
  std::uint64_t size = 0;
  if (!read_digits(text, size) || std::cmp_greater(size, std::numeric_limits<Integer>::max())) return false;
  const auto number = static_cast<Integer>(is_negative ? 0 - size : size);
  // The field may be of another type of the same size, as `long long` is.
  std::memcpy(value, &number, sizeof(number));
  return true;
}

/// A number with up to 8 digits on each side of any point, and 15 in all.
struct ShortNumeral {
  bool read(std::string_view text) {
    is_negative = take_minus(text);
    if (text.size() > kLaneBytes) return false;
    const auto point =
        static_cast<std::size_t>(std::countr_zero(bits_of(load_lane(text.data()) == '.') | (1U << text.size())));
    if (point - 1 >= 8 || !read_short_digits(text.data(), point, units)) return false;
    if (point == text.size()) return true;
    places = text.size() - point - 1;
    std::uint64_t fraction = 0;
    if (places - 1 >= 8 || !read_short_digits(&text[point + 1], places, fraction)) return false;
    units = (units * kPowersOfTen[places]) + fraction;
    return true;
  }

  std::int64_t signed_units() const { return static_cast<std::int64_t>(is_negative ? 0 - units : units); }

  std::uint64_t units = 0;
  std::size_t places = 0;
  bool is_negative = false;
};

template <class Float>
bool read_plain_float(std::string_view text, void* value) {
  double number = 0;
  if (ShortNumeral numeral; numeral.read(text)) {
    // Both are exact as doubles, so their quotient is the nearest double to the numeral.
    const double size = static_cast<double>(static_cast<std::int64_t>(numeral.units)) /
                        static_cast<double>(static_cast<std::int64_t>(kPowersOfTen[numeral.places]));
    number = numeral.is_negative ? -size : size;
  } else {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc() || end != text.data() + text.size() ||
        std::abs(number) > std::numeric_limits<Float>::max())
      return false;
  }
  as<Float>(value) = static_cast<Float>(number);
  return true;
}

inline bool read_plain_decimal(std::string_view text, void* value) {
  ShortNumeral numeral;
  if (!numeral.read(text)) return false;
  as<Decimal>(value) = Decimal::from_units(numeral.signed_units(), static_cast<int>(numeral.places));
  return true;
}

inline bool read_plain_bool(std::string_view text, void* value) {
  as<bool>(value) = text == "true";
  return text == "true" || text == "false";
}

/// The text must be UTF-8.
inline bool read_plain_text(std::string_view text, void* value) {
  // The common standard libraries keep this much within the string. Copying all of it takes no call and no branch.
  constexpr std::size_t kShortBytes = 15;
  auto& string = as<std::string>(value);
  if (text.size() <= kShortBytes && string.capacity() <= kShortBytes) {
    std::destroy_at(&string);
    (::new (value) std::string(text.data(), kShortBytes))->erase(text.size());
  } else {
    string.clear();
    string.append(text);
  }
  return true;
}

/// Reads the ten bytes of a date such as 2026-01-31.
bool read_plain_day(const char* from, std::int64_t& days);

/// What is needed to read one field's plain values.
class PlainReader {
 public:
  /// The type is that of the value, which the field may hold in an optional or a list.
  PlainReader(const Field& field, const ValueType& type, NumberStyle style);

  /// Calls `use` with a function that takes a text and a value's address. A loop in `use` is compiled for each kind.
  template <class Use>
  auto visit(const Use& use) const {
    using Text = std::string_view;
    switch (form_) {
      case Form::kInt64:
        return use([](Text text, void* value) { return read_plain_integer<std::int64_t>(text, value); });
      case Form::kInt32:
        return use([](Text text, void* value) { return read_plain_integer<std::int32_t>(text, value); });
      case Form::kOtherInteger:
        return use([this](Text text, void* value) { return read_other_integer(text, value); });
      case Form::kDouble:
        return use([](Text text, void* value) { return read_plain_float<double>(text, value); });
      case Form::kFloat:
        return use([](Text text, void* value) { return read_plain_float<float>(text, value); });
      case Form::kDecimal:
        return use([](Text text, void* value) { return read_plain_decimal(text, value); });
      case Form::kBool:
        return use([](Text text, void* value) { return read_plain_bool(text, value); });
      case Form::kText:
        return use([](Text text, void* value) { return read_plain_text(text, value); });
      case Form::kDate:
        return use([](Text text, void* value) {
          return text.size() == 10 && read_plain_day(text.data(), as<std::int64_t>(value));
        });
      case Form::kTime:
        return use([this](Text text, void* value) { return read_time(text, value); });
      case Form::kEpochCount:
        return use([this](Text text, void* value) { return read_epoch_count(text, value); });
      case Form::kNone:
        break;
    }
    return use([](Text, void*) { return false; });
  }

  bool read(std::string_view text, void* value) const {
    return visit([=](const auto& read_one) { return read_one(text, value); });
  }

 private:
  enum class Form : std::uint8_t {
    kNone,
    kInt64,
    kInt32,
    kOtherInteger,
    kDouble,
    kFloat,
    kDecimal,
    kBool,
    kText,
    kDate,
    kTime,
    kEpochCount
  };

  Form form_of(const Field& field, NumberStyle style) const;
  bool read_other_integer(std::string_view text, void* value) const;
  bool read_time(std::string_view text, void* value) const;
  bool read_epoch_count(std::string_view text, void* value) const;
  bool set_ticks(std::int64_t count, std::int64_t rest, void* value) const;

  const ValueType* type_;
  Form form_;

  // A time is read as a count of seconds, or of its epoch unit. Counts within these bounds are in the years 1 to 9999.
  std::int64_t ticks_in_unit_ = 0;
  std::int64_t least_count_ = 0;
  std::int64_t most_count_ = 0;
};

}  // namespace millrace::formats

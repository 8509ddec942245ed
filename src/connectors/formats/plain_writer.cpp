#include "connectors/formats/plain_writer.h"

#include <fmt/compile.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <chrono>
#include <cmath>
#include <optional>

#include "base/digits.h"

namespace millrace::formats {
namespace {

constexpr std::int64_t kSecondsInDay = 86'400;

char* put_short_unsigned(std::uint64_t number, char* to) {
  // The last digit stays even if it is a zero.
  const std::uint64_t values = detail::split_digits(number);
  const unsigned zeros = static_cast<unsigned>(std::countr_zero(values | (std::uint64_t{1} << 56U))) / 8;
  const std::uint64_t word = (values ^ detail::kZeroDigits) >> (8 * zeros);
  std::memcpy(to, &word, sizeof(word));
  return to + (8 - zeros);
}

char* put_unsigned(std::uint64_t number, char* to) {
  constexpr std::uint64_t kNineDigits = 100'000'000;
  if (number < kNineDigits) return put_short_unsigned(number, to);
  const std::uint64_t high = number / kNineDigits;
  if (high >= kNineDigits) {
    to = detail::put_digits<8>(high % kNineDigits, put_short_unsigned(high / kNineDigits, to));
  } else {
    to = put_short_unsigned(high, to);
  }
  return detail::put_digits<8>(number % kNineDigits, to);
}

char* put_signed(std::int64_t number, char* to) {
  *to = '-';
  const auto bits = static_cast<std::uint64_t>(number);
  return put_unsigned(number < 0 ? 0 - bits : bits, to + (number < 0 ? 1 : 0));
}

template <class Integer>
[[gnu::flatten]] char* write_integer(const PlainWriter&, const void* value, char* to) {
  Integer number = 0;
  std::memcpy(&number, value, sizeof(number));
  if constexpr (std::is_signed_v<Integer>) return put_signed(number, to);
  else return put_unsigned(number, to);
}

char* write_bool(const PlainWriter&, const void* value, char* to) {
  return std::ranges::copy(std::string_view(as<bool>(value) ? "true" : "false"), to).out;
}

/// Prices and measurements are the doubles nearest to numerals of up to 9 digits and 6 places. No two numerals of 15
/// digits share a double, so such a one is also the shortest. Returns nothing for any other number.
std::optional<std::int64_t> size_in_millionths(double number) {
  const double size = std::abs(number);
  // A smaller number is written with an exponent.
  if (size >= 1e9 || (size < 1e-4 && size != 0)) return std::nullopt;
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is not negative, and the result is checked.
  const auto millionths = static_cast<std::int64_t>((size * 1e6) + 0.5);
  return static_cast<double>(millionths) / 1e6 == size ? std::optional(millionths) : std::nullopt;
}

/// Of the zeros that end the fraction, it writes only one that follows the point.
[[gnu::flatten]] char* put_millionths(std::int64_t millionths, bool is_negative, char* to) {
  constexpr std::int64_t kMillion = 1'000'000;
  *to = '-';
  to = put_unsigned(static_cast<std::uint64_t>(millionths / kMillion), to + (is_negative ? 1 : 0));
  *to++ = '.';
  const std::uint64_t values = detail::split_digits(static_cast<std::uint64_t>(millionths % kMillion) * 100);
  const std::uint64_t word = values ^ detail::kZeroDigits;
  std::memcpy(to, &word, sizeof(word));
  return to + (8 - (std::countl_zero(values | 1U) / 8));
}

template <class Float>
char* write_shortest(const PlainWriter&, const void* value, char* to) {
  const Float number = as<Float>(value);
  if (!std::isfinite(number)) return nullptr;
  if constexpr (std::is_same_v<Float, double>) {
    if (const auto millionths = size_in_millionths(number))
      return put_millionths(*millionths, std::signbit(number), to);
  }
  fmt::memory_buffer text;
  fmt::format_to(fmt::appender(text), FMT_COMPILE("{}"), number);
  char* const end = std::copy_n(text.data(), text.size(), to);
  const bool is_whole = std::none_of(to, end, [](char c) { return c == '.' || c == 'e'; });
  return is_whole ? std::ranges::copy(std::string_view(".0"), end).out : end;
}

char* put_day(std::int64_t days, char* to) {
  if (days < kFirstSecond / kSecondsInDay || days > kLastSecond / kSecondsInDay) return nullptr;
  return detail::put_date(std::chrono::sys_days(std::chrono::days(days)), to);
}

[[gnu::flatten]] char* write_date(const PlainWriter&, const void* value, char* to) {
  return put_day(as<std::int64_t>(value), to);
}

char* write_nothing(const PlainWriter&, const void*, char*) { return nullptr; }

/// Divides, rounding down, and returns the remainder.
std::uint64_t divide(std::int64_t& number, std::int64_t by) {
  const std::int64_t remainder = number % by;
  number = (number / by) - (remainder < 0 ? 1 : 0);
  return static_cast<std::uint64_t>(remainder < 0 ? remainder + by : remainder);
}

}  // namespace

PlainWriter::PlainWriter(const Field& field, const ValueType& type) : write_(write_nothing), type_(&type) {
  constexpr std::array kSigned{write_integer<std::int8_t>, write_integer<std::int16_t>, write_integer<std::int32_t>,
                               write_integer<std::int64_t>};
  constexpr std::array kUnsigned{write_integer<std::uint8_t>, write_integer<std::uint16_t>,
                                 write_integer<std::uint32_t>, write_integer<std::uint64_t>};
  constexpr std::array<std::int64_t, 4> kTicks{1'000'000'000, 1'000'000, 1'000, 1};
  const auto size_class = static_cast<std::size_t>(std::countr_zero(type.size));
  const bool is_time = type.kind == Kind::kTime || type.kind == Kind::kDate;
  const std::int64_t tick = type.tick.count();
  if (type.kind == Kind::kBool) {
    write_ = write_bool;
  } else if (type.kind == Kind::kSigned || type.kind == Kind::kUnsigned || type.kind == Kind::kDuration) {
    if (size_class < kSigned.size())
      write_ = type.kind == Kind::kUnsigned ? kUnsigned[size_class] : kSigned[size_class];
  } else if (type.kind == Kind::kFloat && field.decimals) {
    places_ = *field.decimals;
    if (places_ >= 0) write_ = write_rounded;
  } else if (type.kind == Kind::kFloat) {
    write_ = type.size == sizeof(float) ? write_shortest<float> : write_shortest<double>;
  } else if (is_time && field.epoch_unit.count() > 0) {
    ticks_in_unit_ = field.epoch_unit.count() / tick;
    if (field.epoch_unit.count() % tick == 0) write_ = write_epoch_count;
  } else if (type.kind == Kind::kDate) {
    write_ = write_date;
  } else if (const auto* found = std::ranges::find(kTicks, tick); is_time && found != kTicks.end()) {
    places_ = 3 * static_cast<int>(found - kTicks.begin());
    ticks_in_unit_ = kTicks.front() / tick;
    write_ = write_time;
  }
}

char* PlainWriter::write_rounded(const PlainWriter& writer, const void* value, char* to) {
  const double number = get_float(*writer.type_, value);
  if (!std::isfinite(number)) return nullptr;
  const auto [end, error] = std::to_chars(to, to + kMostBytes, number, std::chars_format::fixed, writer.places_);
  return error == std::errc() ? end : nullptr;
}

[[gnu::flatten]] char* PlainWriter::write_time(const PlainWriter& writer, const void* value, char* to) {
  std::int64_t count = as<std::int64_t>(value);
  const std::uint64_t ticks = divide(count, writer.ticks_in_unit_);
  const std::uint64_t seconds = divide(count, kSecondsInDay);
  to = put_day(count, to);
  if (to == nullptr) return nullptr;
  // The zeros that this leaves between the parts make room for the colons.
  detail::put_digits<8>((seconds / 3'600 * 1'000'000) + (seconds / 60 % 60 * 1'000) + (seconds % 60), to + 1);
  to[0] = 'T';
  to[3] = ':';
  to[6] = ':';
  to += 9;
  if (writer.places_ > 0) {
    // The leading 1 keeps the fraction's zeros, and gives way to the point.
    char* const point = to;
    to = put_unsigned(static_cast<std::uint64_t>(writer.ticks_in_unit_) + ticks, to);
    *point = '.';
  }
  *to = 'Z';
  return to + 1;
}

char* PlainWriter::write_epoch_count(const PlainWriter& writer, const void* value, char* to) {
  std::int64_t count = as<std::int64_t>(value);
  return divide(count, writer.ticks_in_unit_) == 0 ? put_signed(count, to) : nullptr;
}

}  // namespace millrace::formats

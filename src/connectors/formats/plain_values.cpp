#include "connectors/formats/plain_values.h"

namespace millrace::formats {
namespace {

constexpr std::int64_t kNanosecondsInSecond = 1'000'000'000;

/// Three numbers of two digits with a separator between them, as in 26-01-31 and 13:45:30.
struct ThreePairs {
  bool read(const char* from, char separator) {
    constexpr std::uint64_t kSeparators = 0x0000'0100'0001'0000;
    const std::uint64_t values =
        detail::load_word(from) ^ detail::kZeroDigits ^ (kSeparators * static_cast<unsigned char>(separator ^ '0'));
    const std::uint64_t pairs = (values * 10) + (values >> 8U);
    first = static_cast<std::uint8_t>(pairs);
    second = static_cast<std::uint8_t>(pairs >> 24U);
    third = static_cast<std::uint8_t>(pairs >> 48U);
    return (detail::bytes_above_nine(values) | (values & (kSeparators * 0xFF))) == 0;
  }

  unsigned first = 0;
  unsigned second = 0;
  unsigned third = 0;
};

/// Takes a point and 1 to 9 digits, if they come next.
bool take_fraction(std::string_view& text, std::uint64_t& nanoseconds) {
  if (!text.starts_with('.')) return true;
  text.remove_prefix(1);
  const ByteLane lane = load_lane(text.data());
  const std::size_t count = std::min<std::size_t>(
      static_cast<std::size_t>(std::countr_one(bits_of((lane >= '0') & (lane <= '9')))), text.size());
  if (count > 9 || !read_digits(text.substr(0, count), nanoseconds)) return false;
  nanoseconds *= kPowersOfTen[9 - count];
  text.remove_prefix(count);
  return true;
}

/// Reads nothing, Z, or an offset such as +01 or +01:00.
bool read_zone(std::string_view text, std::int64_t& seconds) {
  if (text.empty() || text == "Z") return true;
  std::uint64_t hours = 0;
  std::uint64_t minutes = 0;
  const bool has_form =
      (text.front() == '+' || text.front() == '-') &&
      (text.size() == 3 || (text.size() == 6 && text[3] == ':' && read_digits(text.substr(4), minutes)));
  if (!has_form || !read_digits(text.substr(1, 2), hours) || hours >= 24 || minutes >= 60) return false;
  seconds = static_cast<std::int64_t>((hours * 3'600) + (minutes * 60)) * (text.front() == '-' ? -1 : 1);
  return true;
}

}  // namespace

[[gnu::flatten]] bool read_plain_day(const char* from, std::int64_t& days) {
  // Tables stand in for the branches of the standard calendar, which random dates make a processor mispredict. Years
  // are counted from March, so that a leap day comes last, and from 400 years earlier, so that none is negative.
  static constexpr std::array<std::uint8_t, 13> kLongestMonths{0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  static constexpr std::array<std::uint16_t, 13> kDaysSinceMarch{0,   306, 337, 0,   31,  61, 92,
                                                                 122, 153, 184, 214, 245, 275};
  constexpr std::int64_t kDaysBeforeEpoch = 865'566;
  std::uint64_t century = 0;
  ThreePairs rest;
  if (!read_short_digits(from, 2, century) || !rest.read(from + 2, '-')) return false;
  const auto [year_in_century, month, day] = rest;
  if (month > 12 || day - 1 >= kLongestMonths[month]) return false;
  const unsigned year = (static_cast<unsigned>(century) * 100) + year_in_century;
  if ((month * 100) + day == 229 && !std::chrono::year(static_cast<int>(year)).is_leap()) return false;
  const unsigned years = year + 400 - static_cast<unsigned>(month <= 2);
  days = (years * 365) + (years / 4) - (years / 100) + (years / 400) + kDaysSinceMarch[month] + day - kDaysBeforeEpoch;
  return true;
}

PlainReader::PlainReader(const Field& field, const ValueType& type, NumberStyle style)
    : type_(&type), form_(form_of(field, style)) {
  if (form_ != Form::kTime && form_ != Form::kEpochCount) return;
  const std::int64_t unit = form_ == Form::kTime ? kNanosecondsInSecond : field.epoch_unit.count();
  ticks_in_unit_ = unit / type.tick.count();
  const auto count_at = [unit](std::int64_t second) {
    return static_cast<std::int64_t>(
        std::clamp<Wide>(Wide{second} * kNanosecondsInSecond / unit, INT64_MIN, INT64_MAX));
  };
  least_count_ = count_at(kFirstSecond);
  most_count_ = count_at(kLastSecond);
}

PlainReader::Form PlainReader::form_of(const Field& field, NumberStyle style) const {
  switch (type_->kind) {
    case Kind::kSigned:
    case Kind::kDuration:
      if (type_->size == sizeof(std::int64_t)) return Form::kInt64;
      return type_->size == sizeof(std::int32_t) ? Form::kInt32 : Form::kOtherInteger;
    case Kind::kUnsigned:
      return Form::kOtherInteger;
    case Kind::kFloat:
      if (!style.trusts_points()) return Form::kNone;
      return type_->size == sizeof(double) ? Form::kDouble : Form::kFloat;
    case Kind::kDecimal:
      return style.trusts_points() ? Form::kDecimal : Form::kNone;
    case Kind::kBool:
      return Form::kBool;
    case Kind::kText:
      return Form::kText;
    case Kind::kTime:
    case Kind::kDate:
      if (field.epoch_unit.count() > 0)
        return field.epoch_unit.count() % type_->tick.count() == 0 ? Form::kEpochCount : Form::kNone;
      if (type_->kind == Kind::kDate) return Form::kDate;
      return kNanosecondsInSecond % type_->tick.count() == 0 ? Form::kTime : Form::kNone;
    default:
      return Form::kNone;
  }
}

bool PlainReader::read_other_integer(std::string_view text, void* value) const {
  const bool is_signed = type_->kind == Kind::kSigned;
  switch (type_->size) {
    case sizeof(std::uint8_t):
      return is_signed ? read_plain_integer<std::int8_t>(text, value) : read_plain_integer<std::uint8_t>(text, value);
    case sizeof(std::uint16_t):
      return is_signed ? read_plain_integer<std::int16_t>(text, value) : read_plain_integer<std::uint16_t>(text, value);
    case sizeof(std::uint32_t):
      return read_plain_integer<std::uint32_t>(text, value);
    default:
      return type_->size == sizeof(std::uint64_t) && read_plain_integer<std::uint64_t>(text, value);
  }
}

[[gnu::flatten]] bool PlainReader::read_time(std::string_view text, void* value) const {
  constexpr std::size_t kDateBytes = 10;
  constexpr std::size_t kWholeSecondsBytes = 19;
  std::int64_t days = 0;
  if (text.size() < kDateBytes || !read_plain_day(text.data(), days)) return false;
  if (text.size() == kDateBytes) return set_ticks(days * 86'400, 0, value);
  ThreePairs clock;
  if (text.size() < kWholeSecondsBytes || (text[kDateBytes] != 'T' && text[kDateBytes] != ' ') ||
      !clock.read(&text[kDateBytes + 1], ':') || clock.first >= 24 || clock.second >= 60 || clock.third >= 60)
    return false;
  text.remove_prefix(kWholeSecondsBytes);
  std::uint64_t nanoseconds = 0;
  std::int64_t offset = 0;
  if (!take_fraction(text, nanoseconds) || !read_zone(text, offset)) return false;
  const unsigned time_of_day = (clock.first * 3'600) + (clock.second * 60) + clock.third;
  const std::int64_t rest = static_cast<std::int64_t>(nanoseconds) * ticks_in_unit_ / kNanosecondsInSecond;
  return set_ticks((days * 86'400) + time_of_day - offset, rest, value);
}

bool PlainReader::read_epoch_count(std::string_view text, void* value) const {
  std::int64_t count = 0;
  return read_plain_integer<std::int64_t>(text, &count) && set_ticks(count, 0, value);
}

bool PlainReader::set_ticks(std::int64_t count, std::int64_t rest, void* value) const {
  std::int64_t whole = 0;
  return count >= least_count_ && count <= most_count_ && !__builtin_mul_overflow(count, ticks_in_unit_, &whole) &&
         !__builtin_add_overflow(whole, rest, &as<std::int64_t>(value));
}

}  // namespace millrace::formats

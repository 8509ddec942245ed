// A Decimal to and from text, doubles and bytes.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <ostream>
#include <stdexcept>

#include "coders/decimal_parts.h"
#include "millrace/coders/print.h"

namespace millrace {
namespace {

/// The pieces of text such as `-12.50e3`.
struct Numeral {
  bool is_negative = false;
  std::string_view whole{};
  std::string_view fraction{};
  std::int64_t exponent = 0;
};

bool take_one_of(std::string_view& text, char one, char other) {
  if (!text.starts_with(one) && !text.starts_with(other)) return false;
  text.remove_prefix(1);
  return true;
}

/// Returns whether the sign is a minus.
bool take_sign(std::string_view& text) {
  const bool is_negative = text.starts_with('-');
  take_one_of(text, '-', '+');
  return is_negative;
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits(text.begin(), std::ranges::find_if(text, [](char c) { return c < '0' || c > '9'; }));
  text.remove_prefix(digits.size());
  return digits;
}

std::optional<Numeral> split_numeral(std::string_view text) {
  Numeral numeral{.is_negative = take_sign(text), .whole = take_digits(text)};
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    numeral.fraction = take_digits(text);
  }
  if (numeral.whole.empty() && numeral.fraction.empty()) return std::nullopt;
  if (take_one_of(text, 'e', 'E')) {
    const bool is_negative = take_sign(text);
    const std::string_view digits = take_digits(text);
    if (digits.empty()) return std::nullopt;
    // No text is long enough for its digits to make up for an exponent of this size.
    constexpr std::int64_t kHuge = std::int64_t{1} << 56U;
    for (const char digit : digits) numeral.exponent = std::min((10 * numeral.exponent) + (digit - '0'), kHuge);
    if (is_negative) numeral.exponent = -numeral.exponent;
  }
  if (!text.empty()) return std::nullopt;
  return numeral;
}

/// Is empty if the number has too many digits.
std::optional<Decimal> value_of(const Numeral& numeral) {
  Decimal::Units units = 0;
  std::int64_t digits = 0;
  std::int64_t zeros = 0;  // These follow `units`, and join it only when another digit comes.
  for (const std::string_view part : {numeral.whole, numeral.fraction}) {
    for (const char digit : part) {
      if (digit == '0') {
        if (digits > 0) ++zeros;
        continue;
      }
      digits += zeros + 1;
      if (digits > Decimal::kMaxDigits) return std::nullopt;
      units = (units * DecimalParts::power_of_ten(static_cast<int>(zeros) + 1)) + (digit - '0');
      zeros = 0;
    }
  }
  if (units == 0) return Decimal();
  const std::int64_t places = std::ssize(numeral.fraction) - zeros - numeral.exponent;
  if (places > Decimal::kMaxDigits || digits - places > Decimal::kMaxDigits) return std::nullopt;
  if (places < 0) units *= DecimalParts::power_of_ten(static_cast<int>(-places));
  return DecimalParts{numeral.is_negative ? -units : units, std::max(static_cast<int>(places), 0)}.to_decimal();
}

std::string quoted_numeral(std::string_view text) {
  return detail::printed(std::string(text.substr(0, detail::Printer::kMaxLength)));
}

std::string too_many_digits_in(std::string_view text) {
  return fmt::format("{} needs more than the {} digits of a Decimal", quoted_numeral(text), Decimal::kMaxDigits);
}

}  // namespace

Decimal::Decimal(std::string_view text) {
  const std::optional<Numeral> numeral = split_numeral(text);
  if (!numeral) throw std::invalid_argument(fmt::format("{} is not a number such as -12.50", quoted_numeral(text)));
  const std::optional<Decimal> number = value_of(*numeral);
  if (!number) throw std::invalid_argument(too_many_digits_in(text));
  *this = *number;
}

std::optional<Decimal> Decimal::parse(std::string_view text) {
  const std::optional<Numeral> numeral = split_numeral(text);
  if (!numeral) return std::nullopt;
  const std::optional<Decimal> number = value_of(*numeral);
  if (!number) throw std::overflow_error(too_many_digits_in(text));
  return number;
}

Decimal Decimal::from_double(double number) {
  const std::optional<Decimal> parsed = parse(fmt::to_string(number));
  if (!parsed) throw std::domain_error(fmt::format("a Decimal cannot be {}", number));
  return *parsed;
}

double Decimal::to_double() const {
  // If both are exact as doubles, their quotient is the nearest there is.
  constexpr Units kLargestExactUnits = Units{1} << 53U;
  constexpr int kLargestExactPower = 22;
  const auto is_exact = [](const Decimal& form) {
    return abs(form).units() <= kLargestExactUnits && form.places_ <= kLargestExactPower;
  };
  if (const Decimal form = is_exact(*this) ? *this : reduced(); is_exact(form))
    return static_cast<double>(form.small_units()) / static_cast<double>(DecimalParts::power_of_ten(form.places_));
  const std::string text = to_string();
  double number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

std::string Decimal::to_string(int least_places) const {
  const Decimal size = abs(reduced());
  const std::uint8_t places = size.places_;
  std::string text = fmt::to_string(size.units());
  if (text.size() <= places) text.insert(0, places + 1 - text.size(), '0');
  if (places > 0 || least_places > 0) text.insert(text.size() - places, 1, '.');
  if (least_places > places) text.append(static_cast<std::size_t>(least_places - places), '0');
  if (high_ < 0) text.insert(0, 1, '-');
  return text;
}

std::ostream& operator<<(std::ostream& out, const Decimal& number) { return out << number.to_string(); }

fmt::appender detail::DecimalFormat::format(const Decimal& number, fmt::format_context& context) const {
  std::string text = places_ ? number.round(*places_).to_string(*places_) : number.to_string();
  if (!text.starts_with('-') && (sign_ == '+' || sign_ == ' ')) text.insert(0, 1, sign_);
  const std::size_t padding = std::max(static_cast<std::size_t>(width_), text.size()) - text.size();
  if (pads_with_zeros_ && align_ == '\0') {
    text.insert(text.find_first_not_of("+- "), padding, '0');
  } else {
    std::size_t before = padding;
    if (align_ == '<') before = 0;
    if (align_ == '^') before = padding / 2;
    text.insert(0, before, fill_).append(padding - before, fill_);
  }
  return std::copy(text.begin(), text.end(), context.out());
}

void Coder<Decimal>::encode(const Decimal& value, Encoder& out) {
  using Bits = DecimalParts::UnsignedUnits;
  const DecimalParts parts = DecimalParts::of(value);
  const Bits doubled = static_cast<Bits>(parts.units) << 1U;
  const Bits zigzag = parts.units < 0 ? ~doubled : doubled;
  out.put_byte(static_cast<std::uint8_t>(parts.places));
  out.put_varint(static_cast<std::uint64_t>(zigzag));
  out.put_varint(static_cast<std::uint64_t>(zigzag >> 64U));
}

Decimal Coder<Decimal>::decode(Decoder& in) {
  using Bits = DecimalParts::UnsignedUnits;
  const int places = in.get_byte();
  const Bits low = in.get_varint();
  const Bits zigzag = (Bits{in.get_varint()} << 64U) | low;
  const Bits halved = zigzag >> 1U;
  const auto units = static_cast<Decimal::Units>((zigzag & 1U) != 0 ? ~halved : halved);
  const std::optional<Decimal> number = DecimalParts{units, places}.to_decimal();
  if (!number || number->places() != places) Decoder::fail("a decimal is out of range, or has a trailing zero");
  return *number;
}

}  // namespace millrace

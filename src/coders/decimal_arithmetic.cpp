// Sums and products are tried in 128 bits first. What overflows there, and all that rounds, is done in integers of any
// size, so a result is refused only if it truly has too many digits.
#include <algorithm>
#include <boost/multiprecision/cpp_int.hpp>
#include <limits>
#include <stdexcept>

#include "coders/decimal_parts.h"

namespace millrace {
namespace {

using BigInteger =
    boost::multiprecision::number<boost::multiprecision::cpp_int_backend<>, boost::multiprecision::et_off>;

BigInteger big_power_of_ten(int exponent) { return pow(BigInteger(10), static_cast<unsigned>(exponent)); }

/// A number with no limit on its digits.
struct BigDecimal {
  static BigDecimal of(const Decimal& number) {
    const DecimalParts parts = DecimalParts::of(number);
    return {parts.units, parts.places};
  }

  /// `more_places` is at least `places`.
  BigInteger units_at(int more_places) const { return units * big_power_of_ten(more_places - places); }

  BigDecimal without_trailing_zeros() const {
    if (places < 0) return {units_at(0), 0};
    BigDecimal least = *this;
    for (; least.places > 0 && least.units % 10 == 0; --least.places) least.units /= 10;
    return least;
  }

  std::optional<Decimal> to_decimal() const {
    const BigDecimal least = without_trailing_zeros();
    if (abs(least.units) >= DecimalParts::power_of_ten(Decimal::kMaxDigits)) return std::nullopt;
    return DecimalParts{static_cast<Decimal::Units>(least.units), least.places}.to_decimal();
  }

  BigInteger units;
  int places = 0;
};

BigDecimal big_sum(const BigDecimal& a, const BigDecimal& b) {
  const int places = std::max(a.places, b.places);
  return {a.units_at(places) + b.units_at(places), places};
}

BigDecimal big_product(const Decimal& a, const Decimal& b) {
  return {BigDecimal::of(a).units * BigDecimal::of(b).units, a.places() + b.places()};
}

/// Whether a quotient that was cut off toward zero, and left a remainder, moves one step away from zero.
template <class Integer>
bool rounds_away(const Integer& quotient, const Integer& remainder, const Integer& divisor, Rounding rounding) {
  const bool is_negative = remainder < 0;
  const Integer below = is_negative ? -remainder : remainder;
  const Integer above = divisor - below;
  switch (rounding) {
    case Rounding::kHalfUp:
      return below >= above;
    case Rounding::kHalfEven:
      return below > above || (below == above && quotient % 2 != 0);
    case Rounding::kDown:
      return false;
    case Rounding::kUp:
      return true;
    case Rounding::kFloor:
      return is_negative;
    case Rounding::kCeiling:
      return !is_negative;
  }
  throw std::invalid_argument("this is no way of rounding");
}

/// The divisor is positive.
template <class Integer>
Integer rounded_quotient(const Integer& dividend, const Integer& divisor, Rounding rounding) {
  Integer quotient = dividend / divisor;
  const Integer remainder = dividend - (quotient * divisor);
  if (remainder != 0 && rounds_away(quotient, remainder, divisor, rounding)) quotient += remainder < 0 ? -1 : 1;
  return quotient;
}

BigDecimal big_quotient(const BigDecimal& a, const BigDecimal& b, int places, Rounding rounding) {
  const int shift = places + b.places - a.places;
  const BigInteger dividend = a.units * b.units.sign() * big_power_of_ten(std::max(shift, 0));
  const BigInteger divisor = abs(b.units) * big_power_of_ten(std::max(-shift, 0));
  return {rounded_quotient(dividend, divisor, rounding), places};
}

/// The units of two numbers at the same places, unless 128 bits are too few for that.
struct AlignedUnits {
  static std::optional<AlignedUnits> of(const Decimal& first, const Decimal& second) {
    const DecimalParts a = DecimalParts::of(first);
    const DecimalParts b = DecimalParts::of(second);
    AlignedUnits both{a.units, b.units, std::max(a.places, b.places)};
    if (a.places == b.places) return both;
    Decimal::Units& coarser = a.places < b.places ? both.first : both.second;
    if (__builtin_mul_overflow(coarser, DecimalParts::power_of_ten(std::abs(a.places - b.places)), &coarser))
      return std::nullopt;
    return both;
  }

  Decimal::Units first;
  Decimal::Units second;
  int places;
};

std::optional<Decimal> quick_sum(const Decimal& a, const Decimal& b) {
  const std::optional<AlignedUnits> both = AlignedUnits::of(a, b);
  Decimal::Units sum = 0;
  if (!both || __builtin_add_overflow(both->first, both->second, &sum)) return std::nullopt;
  return DecimalParts{sum, both->places}.to_decimal();
}

[[noreturn]] void throw_too_many_digits(std::string_view what, std::string_view advice = "") {
  throw std::overflow_error(
      fmt::format("{} needs more than the {} digits of a Decimal{}", what, Decimal::kMaxDigits, advice));
}

void require_places(int places) {
  if (places < -Decimal::kMaxDigits || places > Decimal::kMaxDigits)
    throw std::invalid_argument(
        fmt::format("a Decimal has from -{0} to {0} places, not {1}", Decimal::kMaxDigits, places));
}

void require_divisor(const Decimal& dividend, const Decimal& divisor) {
  if (divisor == 0) throw std::domain_error(fmt::format("{} is divided by zero", dividend));
}

BigDecimal big_excess(const std::string& digits) {
  if (digits.empty()) return {};
  return {BigInteger(digits), Decimal::kMaxDigits};
}

void add_excess(std::string& digits, const BigDecimal& more) {
  digits = big_sum(big_excess(digits), more).units_at(Decimal::kMaxDigits).str();
}

}  // namespace

Decimal Decimal::from_units(Units units, int places) {
  const bool is_usual = places >= 0 && places <= kMaxDigits;
  if (!is_usual) require_places(places);
  const auto number = is_usual ? DecimalParts{units, places}.to_decimal() : BigDecimal{units, places}.to_decimal();
  if (!number) throw_too_many_digits(fmt::format("{}e{}", units, -places));
  return *number;
}

Decimal::Units Decimal::to_units(int places) const {
  require_places(places);
  if (places < 0) throw std::invalid_argument("a Decimal's units cannot have negative places");
  const DecimalParts parts = places < places_ ? DecimalParts::of(*this) : DecimalParts{units(), places_};
  if (places < parts.places)
    throw std::domain_error(
        fmt::format("{} has more than {} places; call round({}) on it first", *this, places, places));
  Units scaled = 0;
  if (__builtin_mul_overflow(parts.units, DecimalParts::power_of_ten(places - parts.places), &scaled) ||
      !DecimalParts::has_few_enough_digits(scaled))
    throw_too_many_digits(fmt::format("{} with {} places", *this, places));
  return scaled;
}

std::int64_t Decimal::to_integer() const {
  const Units whole = to_units(0);
  if (whole != static_cast<std::int64_t>(whole))
    throw std::overflow_error(fmt::format("{} does not fit in an integer of 64 bits", *this));
  return static_cast<std::int64_t>(whole);
}

Decimal Decimal::round(int places, Rounding rounding) const {
  if (places >= places_) return *this;
  if (places < 0) return divided_by(1, places, rounding);
  return from_units(rounded_quotient(units(), DecimalParts::power_of_ten(places_ - places), rounding), places);
}

Decimal Decimal::divided_by(const Decimal& divisor, int places, Rounding rounding) const {
  require_places(places);
  require_divisor(*this, divisor);
  const auto quotient = big_quotient(BigDecimal::of(*this), BigDecimal::of(divisor), places, rounding).to_decimal();
  if (!quotient) throw_too_many_digits(fmt::format("{} / {} to {} places", *this, divisor, places));
  return *quotient;
}

Decimal Decimal::times(const Decimal& factor, int places, Rounding rounding) const {
  require_places(places);
  const auto product = big_quotient(big_product(*this, factor), {1}, places, rounding).to_decimal();
  if (!product) throw_too_many_digits(fmt::format("{} * {} to {} places", *this, factor, places));
  return *product;
}

Decimal Decimal::sum_of_any(const Decimal& a, const Decimal& b) {
  std::optional<Decimal> sum = quick_sum(a, b);
  if (!sum) sum = big_sum(BigDecimal::of(a), BigDecimal::of(b)).to_decimal();
  if (!sum) throw_too_many_digits(fmt::format("{} + {}", a, b));
  return *sum;
}

Decimal Decimal::product_of_any(const Decimal& first, const Decimal& second) {
  const Decimal a = first.reduced();
  const Decimal b = second.reduced();
  Units quick = 0;
  const auto product = __builtin_mul_overflow(a.units(), b.units(), &quick)
                           ? big_product(a, b).to_decimal()
                           : DecimalParts{quick, a.places_ + b.places_}.to_decimal();
  if (!product) throw_too_many_digits(fmt::format("{} * {}", a, b), "; to round it, use times(factor, places)");
  return *product;
}

Decimal& Decimal::operator/=(const Decimal& other) {
  require_divisor(*this, other);
  const auto rounded = [&](Rounding rounding) {
    return big_quotient(BigDecimal::of(*this), BigDecimal::of(other), kMaxDigits, rounding);
  };
  const BigDecimal cut_off = rounded(Rounding::kDown);
  if (cut_off.units != rounded(Rounding::kUp).units)
    throw std::domain_error(
        fmt::format("{} / {} is not exact; to round it, use divided_by(divisor, places)", *this, other));
  const std::optional<Decimal> quotient = cut_off.to_decimal();
  if (!quotient) throw_too_many_digits(fmt::format("{} / {}", *this, other));
  return *this = *quotient;
}

std::strong_ordering Decimal::order_of_any(const Decimal& a, const Decimal& b) {
  if (const auto both = AlignedUnits::of(a, b)) return both->first <=> both->second;
  // The one with fewer places overflowed, so it is the larger in size, and its sign decides.
  return a.places() < b.places() ? a.units() <=> 0 : 0 <=> b.units();
}

namespace detail {

void DecimalTotal::add_any(const Decimal& number) {
  if (const std::optional<Decimal> sum = quick_sum(part_, number)) {
    part_ = *sum;
  } else {
    add_excess(excess_, BigDecimal::of(part_));
    part_ = number;
  }
}

void DecimalTotal::add(const DecimalTotal& other) {
  add(other.part_);
  if (!other.excess_.empty()) add_excess(excess_, big_excess(other.excess_));
}

Decimal DecimalTotal::sum() const {
  if (excess_.empty()) return part_;
  const std::optional<Decimal> total = big_sum(big_excess(excess_), BigDecimal::of(part_)).to_decimal();
  if (!total) throw_too_many_digits("the sum", "; if the values have many places, round them first");
  return *total;
}

Decimal DecimalTotal::mean(std::int64_t count) const {
  constexpr int kUsualPlaces = 18;
  const BigDecimal total = big_sum(big_excess(excess_), BigDecimal::of(part_)).without_trailing_zeros();
  // A mean lies between its values, so it fits at the latest when it has no places.
  for (int places = std::max(kUsualPlaces, total.places); places >= 0; --places) {
    if (const auto rounded = big_quotient(total, {count}, places, Rounding::kHalfUp).to_decimal()) return *rounded;
  }
  throw_too_many_digits("the mean");
}

}  // namespace detail
}  // namespace millrace

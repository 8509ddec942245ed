#pragma once

#include <array>
#include <cstddef>
#include <optional>

#include "millrace/coders/decimal.h"

namespace millrace {

/// A number as `units` / 10^`places`, in any of its forms. It is how the sources of `Decimal` reach into one.
struct DecimalParts {
  using Units = Decimal::Units;
  __extension__ using UnsignedUnits = unsigned __int128;

  /// Returns the form that has the fewest places.
  static DecimalParts of(const Decimal& number) {
    const Decimal least = number.reduced();
    return {least.units(), least.places_};
  }

  /// The exponent is from 0 to 38.
  static Units power_of_ten(int exponent) {
    static constexpr auto kPowers = [] {
      std::array<Units, Decimal::kMaxDigits + 1> powers{1};
      for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = 10 * powers[i - 1];
      return powers;
    }();
    return kPowers[static_cast<std::size_t>(exponent)];
  }

  static bool has_few_enough_digits(Units count) {
    return count < power_of_ten(Decimal::kMaxDigits) && count > -power_of_ten(Decimal::kMaxDigits);
  }

  /// It is empty if the number has too many digits even without trailing zeros. `places` is from 0 to 255.
  std::optional<Decimal> to_decimal() const {
    const Decimal number(units, places);
    if (fits()) return number;
    const DecimalParts least = of(number);
    if (!least.fits()) return std::nullopt;
    return Decimal(least.units, least.places);
  }

  bool fits() const { return places <= Decimal::kMaxDigits && has_few_enough_digits(units); }

  Units units = 0;
  int places = 0;
};

}  // namespace millrace

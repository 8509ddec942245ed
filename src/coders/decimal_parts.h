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

  static DecimalParts of(const Decimal& number) { return {number.units(), number.places()}; }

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

  /// Drops trailing zeros. It is empty if the number still has too many digits. `places` must not be negative.
  std::optional<Decimal> to_decimal() const {
    DecimalParts least = *this;
    if (auto small = static_cast<std::int64_t>(units); small == units) {
      // Division is many times faster in 64 bits.
      for (; least.places > 0 && small % 10 == 0; --least.places) small /= 10;
      least.units = small;
    } else {
      for (; least.places > 0 && least.units % 10 == 0; --least.places) least.units /= 10;
    }
    if (least.places > Decimal::kMaxDigits || !has_few_enough_digits(least.units)) return std::nullopt;
    return Decimal(least.units, least.places);
  }

  Units units = 0;
  int places = 0;
};

}  // namespace millrace

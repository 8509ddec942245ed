#pragma once

#include <fmt/format.h>

#include <array>
#include <compare>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>

#include "millrace/coders/compare.h"

namespace millrace {

namespace detail {
class DecimalTotal;
}

/// Says which way a number goes when digits are dropped from it.
enum class Rounding : std::uint8_t {
  kHalfUp,    ///< Rounds to the nearest, and away from zero on a tie, as SQL and spreadsheets do.
  kHalfEven,  ///< Rounds to the nearest, and to an even digit on a tie.
  kDown,      ///< Rounds toward zero.
  kUp,        ///< Rounds away from zero.
  kFloor,
  kCeiling,
};

/// An exact number of up to 38 digits, any of which may follow the point. It is only a value: 1.5 and 1.50 are the
/// same, and print alike.
///
/// Nothing is rounded unless the call asks for it. A result that needs more digits throws `std::overflow_error`, and
/// one that does not exist throws `std::domain_error`.
class Decimal {
 public:
  __extension__ using Units = __int128;
  static constexpr int kMaxDigits = 38;

  constexpr Decimal() = default;

  template <std::integral Integer>
    requires(!std::same_as<Integer, bool> && !std::same_as<Integer, char> && sizeof(Integer) <= sizeof(std::int64_t))
  constexpr Decimal(Integer whole) : Decimal(Units{whole}, 0) {}  // NOLINT(*-explicit-*): it loses nothing.

  /// A double is seldom the number that was written. Use `Decimal("0.1")`, or `Decimal::from_double`.
  template <std::floating_point Float>
  Decimal(Float) = delete;

  /// Reads text such as `-12.50` or `1e-3`. Throws `std::invalid_argument` if that is no number, or has too many
  /// digits.
  explicit Decimal(std::string_view text);

  /// Returns nothing if the text is no number. Throws `std::overflow_error` if it has too many digits.
  static std::optional<Decimal> parse(std::string_view text);

  /// The number `units` / 10^`places`, so `from_units(1999, 2)` is 19.99.
  static Decimal from_units(Units units, int places);

  /// The shortest decimal that converts back to `number`, so 0.1 stays 0.1.
  static Decimal from_double(double number);

  /// How many digits follow the point, without trailing zeros.
  constexpr int places() const { return reduced().places_; }

  /// The inverse of `from_units`. Throws if the number has more than so many places.
  Units to_units(int places) const;

  /// Throws if the number has a fraction, or does not fit.
  std::int64_t to_integer() const;

  /// The nearest double.
  double to_double() const;

  /// Formats the number without an exponent. Zeros are added until at least `least_places` digits follow the point.
  std::string to_string(int least_places = 0) const;

  /// Negative places round to tens, hundreds and so on.
  [[nodiscard]] Decimal round(int places = 0, Rounding rounding = Rounding::kHalfUp) const;

  /// Returns the quotient. The exact one is rounded once, so it may have any number of digits.
  [[nodiscard]] Decimal divided_by(const Decimal& divisor, int places, Rounding rounding = Rounding::kHalfUp) const;

  /// Returns the product, which is likewise rounded once.
  [[nodiscard]] Decimal times(const Decimal& factor, int places, Rounding rounding = Rounding::kHalfUp) const;

  constexpr Decimal operator-() const { return {-units(), places_}; }
  friend constexpr Decimal abs(const Decimal& number) { return number.high_ < 0 ? -number : number; }

  Decimal& operator+=(const Decimal& other) {
    if (!try_to_add(other)) *this = sum_of_any(*this, other);
    return *this;
  }

  Decimal& operator-=(const Decimal& other) { return *this += -other; }
  Decimal& operator*=(const Decimal& other) { return *this = *this * other; }

  /// Throws unless the quotient is exact. For 1 / 3, use `divided_by`.
  Decimal& operator/=(const Decimal& other);

  // These make their result from its parts. Copying a whole number whose parts were just stored stalls a processor.
  friend Decimal operator+(const Decimal& a, const Decimal& b) {
    const Aligned both = align(a, b);
    if (both.is_quick_to_add()) return {both.first + both.second, both.places};
    return sum_of_any(a, b);
  }

  friend Decimal operator*(const Decimal& a, const Decimal& b) {
    const int places = a.places_ + b.places_;
    if (a.is_small() && b.is_small() && places <= kMaxDigits) return {Units{a.small_units()} * b.small_units(), places};
    return product_of_any(a, b);
  }

  friend Decimal operator-(const Decimal& a, const Decimal& b) { return a + -b; }
  friend Decimal operator/(Decimal a, const Decimal& b) { return a /= b; }

  friend constexpr bool operator==(const Decimal& a, const Decimal& b) {
    const Aligned both = align(a, b);
    if (both.is_valid) return both.first == both.second;
    return a.reduced().units() == b.reduced().units() && a.places() == b.places();
  }

  friend std::strong_ordering operator<=>(const Decimal& a, const Decimal& b) {
    const Aligned both = align(a, b);
    return both.is_valid ? both.first <=> both.second : order_of_any(a, b);
  }

  /// Stored state is found by this, so it never changes.
  constexpr std::uint64_t hash() const {
    const Decimal least = reduced();
    const std::uint64_t of_units =
        detail::hash_combine(detail::hash_integer(least.low_), static_cast<std::uint64_t>(least.high_));
    return detail::hash_combine(of_units, least.places_);
  }

 private:
  friend struct DecimalParts;
  friend class detail::DecimalTotal;

  /// These are the powers of ten that fit in 64 bits.
  static constexpr auto kSmallPowers = [] {
    std::array<std::int64_t, 19> powers{1};
    for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = 10 * powers[i - 1];
    return powers;
  }();

  constexpr Decimal(Units units, int places)
      : low_(static_cast<std::uint64_t>(units)),
        high_(static_cast<std::int64_t>(units >> 64U)),
        places_(static_cast<std::uint8_t>(places)) {}

  constexpr Units units() const { return (Units{high_} << 64U) | low_; }
  constexpr std::int64_t small_units() const { return static_cast<std::int64_t>(low_); }
  constexpr bool is_small() const { return high_ == small_units() >> 63U; }

  /// Returns the number's one form that has no zeros at the end of its places.
  constexpr Decimal reduced() const {
    Decimal least = *this;
    // Division is many times faster in 64 bits, so a large number loses its zeros several at a time.
    for (unsigned zeros = 16; zeros > 0 && !least.is_small();) {
      const bool may_divide = least.places_ >= zeros && least.low_ % (1U << zeros) == 0;
      if (may_divide && least.units() % kSmallPowers[zeros] == 0) {
        least = {least.units() / kSmallPowers[zeros], least.places_ - static_cast<int>(zeros)};
      } else {
        zeros /= 2;
      }
    }
    if (!least.is_small()) return least;
    std::int64_t small = least.small_units();
    int places = least.places_;
    for (; places > 0 && small % 10 == 0; --places) small /= 10;
    return {small, places};
  }

  /// The units of two numbers at the same places.
  struct Aligned {
    constexpr bool is_quick_to_add() const {
      // Two of these add up to at most 2^126, which is less than 10^38.
      const auto is_safe = [](Units units) { return static_cast<std::uint64_t>((units >> 125U) + 1) <= 1; };
      return is_valid && is_safe(first) && is_safe(second);
    }

    Units first = 0;
    Units second = 0;
    int places = 0;
    bool is_valid = false;
  };

  /// The result is valid only if it takes no more than one multiplication of words.
  static constexpr Aligned align(const Decimal& a, const Decimal& b) {
    if (a.places_ == b.places_) return {a.units(), b.units(), a.places_, true};
    const Decimal& coarser = a.places_ < b.places_ ? a : b;
    const int places = a.places_ < b.places_ ? b.places_ : a.places_;
    const auto more = static_cast<std::size_t>(places - coarser.places_);
    if (!coarser.is_small() || more >= kSmallPowers.size()) return {};
    const Units finer = Units{coarser.small_units()} * kSmallPowers[more];
    if (a.places_ < b.places_) return {finer, b.units(), places, true};
    return {a.units(), finer, places, true};
  }

  bool try_to_add(const Decimal& other) {
    const Aligned both = align(*this, other);
    if (!both.is_quick_to_add()) return false;
    *this = {both.first + both.second, both.places};
    return true;
  }

  // These take whatever the quick ways do not.
  static Decimal sum_of_any(const Decimal& a, const Decimal& b);
  static Decimal product_of_any(const Decimal& first, const Decimal& second);
  static std::strong_ordering order_of_any(const Decimal& a, const Decimal& b);

  // The units are less than 10^38 in size, and there are at most 38 places. The places may end in zeros, since dropping
  // them after each step would cost more than the step. Whatever could tell two forms apart uses `reduced`. The units
  // are kept in halves, which need no more alignment than a pointer.
  std::uint64_t low_ = 0;
  std::int64_t high_ = 0;
  std::uint8_t places_ = 0;
};

/// Prints all of the number's digits.
std::ostream& operator<<(std::ostream& out, const Decimal& number);

/// The encoding is a byte of places, and then the units' zigzag form as two varints, the low half first.
template <>
struct Coder<Decimal> {
  static constexpr std::string_view name = "millrace.decimal";
  static constexpr bool deterministic = true;

  static void encode(const Decimal& value, Encoder& out);
  static Decimal decode(Decoder& in);
};

namespace detail {

// These spare a key the encoding that other custom types are compared and hashed by.
template <>
inline bool values_equal(const Decimal& a, const Decimal& b) {
  return a == b;
}

template <>
inline std::uint64_t hash_value(const Decimal& value) {
  return value.hash();
}

/// A running sum with no limit on its digits, so that only the final result need fit, whatever the order of the input.
class DecimalTotal {
 public:
  void add(const Decimal& number) {
    if (!part_.try_to_add(number)) add_any(number);
  }

  void add(const DecimalTotal& other);

  Decimal sum() const;

  /// The mean is rounded half up to 18 places, or to as many as the sum has if that is more, within a Decimal's 38
  /// digits.
  Decimal mean(std::int64_t count) const;

 private:
  void add_any(const Decimal& number);

  Decimal part_;
  std::string excess_;  // What did not fit in `part_`, as the digits of a count of 10^-38. It is usually empty.

  MILLRACE_FIELDS(part_, excess_)
};

/// Parses what stands between the braces of a format, which is `[[fill]align][sign][0][width][.places][f]`.
class DecimalFormat {
 public:
  constexpr const char* parse(fmt::format_parse_context& context) {
    std::string_view rest(context.begin(), context.end());
    const auto take = [&rest](std::string_view choices) {
      if (rest.empty() || choices.find(rest.front()) == std::string_view::npos) return '\0';
      const char taken = rest.front();
      rest.remove_prefix(1);
      return taken;
    };
    const auto take_count = [&take] {
      int count = 0;
      while (const char digit = take("0123456789")) {
        count = (10 * count) + (digit - '0');
        if (count > kWidest) throw fmt::format_error("a Decimal's width or precision is too large");
      }
      return count;
    };
    if (rest.size() > 1 && rest[0] != '}' && (rest[1] == '<' || rest[1] == '>' || rest[1] == '^'))
      fill_ = take(rest.substr(0, 1));
    align_ = take("<>^");
    sign_ = take("+- ");
    pads_with_zeros_ = take("0") != '\0';
    width_ = take_count();
    if (take(".") != '\0') places_ = take_count();
    take("f");
    if (!rest.empty() && rest.front() != '}') throw fmt::format_error("a Decimal's format is like {:>12.2f}");
    return rest.data();
  }

  fmt::appender format(const Decimal& number, fmt::format_context& context) const;

 private:
  static constexpr int kWidest = 10'000;

  char fill_ = ' ';
  char align_ = '\0';
  char sign_ = '\0';
  bool pads_with_zeros_ = false;
  int width_ = 0;
  std::optional<int> places_;
};

}  // namespace detail
}  // namespace millrace

/// `{}` prints every digit, and `{:.2f}` rounds half up to two places.
template <>
struct fmt::formatter<millrace::Decimal> : millrace::detail::DecimalFormat {};

/// Lets a decimal be the key of an unordered container.
template <>
struct std::hash<millrace::Decimal> {
  std::size_t operator()(const millrace::Decimal& number) const { return number.hash(); }
};

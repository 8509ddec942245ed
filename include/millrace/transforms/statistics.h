#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

#include "millrace/coders/decimal.h"
#include "millrace/transforms/combine.h"

namespace millrace {
namespace detail {

/// Orders values as `<` does, except that NaN comes after every number. Plain `<` would make results depend on the
/// order of the input.
struct NaturalOrder {
  template <class T>
  bool operator()(const T& a, const T& b) const {
    if constexpr (std::is_floating_point_v<T>) return std::isnan(b) ? !std::isnan(a) : a < b;
    else return a < b;
  }
};

template <class Less>
struct Reversed {
  bool operator()(const auto& a, const auto& b) { return std::invoke(less, b, a); }
  Less less;
};

[[noreturn]] void throw_sum_overflow(std::string_view type);

/// Wraps around and counts how often, so that only the final sum need fit, whatever the order of the input.
template <class T>
struct IntegerSumFn {
  struct Total {
    T low = 0;
    std::int64_t wraps = 0;
  };

  static Total create_accumulator() { return {}; }
  static void add_input(Total& total, T input) {
    if (__builtin_add_overflow(total.low, input, &total.low)) total.wraps += input > 0 ? 1 : -1;
  }
  static void merge(Total& total, const Total& other) {
    add_input(total, other.low);
    total.wraps += other.wraps;
  }
  static T extract_output(const Total& total) {
    if (total.wraps != 0) throw_sum_overflow(type_name<T>());
    return total.low;
  }
};

/// Floats add up as doubles: a float stops growing by ones at 16,777,216.
template <class T, class Total = std::conditional_t<std::is_same_v<T, float>, double, T>>
struct SumFn {
  static Total create_accumulator() { return Total{}; }
  static void add_input(Total& total, const T& input) { total += input; }
  static void merge(Total& total, const Total& other) { total += other; }
  static T extract_output(Total&& total) { return static_cast<T>(std::move(total)); }
};

template <class T>
struct MeanFn {
  static constexpr bool kNeedsInput = true;

  struct Total {
    double sum = 0;
    std::int64_t count = 0;
  };

  static Total create_accumulator() { return {}; }
  static void add_input(Total& total, T input) { merge(total, {static_cast<double>(input), 1}); }
  static void merge(Total& total, const Total& other) { total = {total.sum + other.sum, total.count + other.count}; }
  static double extract_output(const Total& total) { return total.sum / static_cast<double>(total.count); }
};

struct DecimalSumFn {
  static DecimalTotal create_accumulator() { return {}; }
  static void add_input(DecimalTotal& total, const Decimal& input) { total.add(input); }
  static void merge(DecimalTotal& total, const DecimalTotal& other) { total.add(other); }
  static Decimal extract_output(const DecimalTotal& total) { return total.sum(); }
};

struct DecimalMeanFn {
  static constexpr bool kNeedsInput = true;

  struct Total {
    DecimalTotal sum{};
    std::int64_t count = 0;
  };

  static Total create_accumulator() { return {}; }
  static void add_input(Total& total, const Decimal& input) {
    total.sum.add(input);
    ++total.count;
  }
  static void merge(Total& total, const Total& other) {
    total.sum.add(other.sum);
    total.count += other.count;
  }
  static Decimal extract_output(const Total& total) { return total.sum.mean(total.count); }
};

template <class T, class Less>
struct LeastFn {
  static constexpr bool kNeedsInput = true;

  static std::optional<T> create_accumulator() { return std::nullopt; }
  void add_input(std::optional<T>& least, const T& input) {
    if (!least || std::invoke(less, input, std::as_const(*least))) least.emplace(input);
  }
  void merge(std::optional<T>& least, const std::optional<T>& other) {
    if (other) add_input(least, *other);
  }
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): kNeedsInput rules out an empty one.
  static T extract_output(std::optional<T>&& least) { return std::move(least).value(); }

  Less less;
};

template <class Less>
inline constexpr bool kIsNaturalOrder =
    std::is_same_v<Less, NaturalOrder> || std::is_same_v<Less, Reversed<NaturalOrder>>;

template <class T, class Less>
consteval bool require_order() {
  constexpr bool kOrdered = !kIsNaturalOrder<Less> || requires(const T& value) { value < value; };
  static_assert(kOrdered,
                "These elements have no operator<. Define one, or pass a comparison: (const T&, const T&) -> bool.");
  return kOrdered;
}

inline auto summing() {
  return ForInput{[]<class T>(std::type_identity<T>) {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      return IntegerSumFn<T>{};
    } else if constexpr (std::is_same_v<T, Decimal>) {
      return DecimalSumFn{};
    } else if constexpr (!Shaped<T, Shape::kBool, Shape::kText> && requires(T total) { total += total; }) {
      return SumFn<T>{};
    } else {
      static_assert(kNever<T>,
                    "Sum: the values must be numbers, or have +=. Convert them first, with Map or MapValues.");
      return Rejected{};
    }
  }};
}

inline auto averaging() {
  return ForInput{[]<class T>(std::type_identity<T>) {
    if constexpr (std::is_arithmetic_v<T>) {
      return MeanFn<T>{};
    } else if constexpr (std::is_same_v<T, Decimal>) {
      return DecimalMeanFn{};
    } else {
      static_assert(kNever<T>, "Mean: the values must be numbers. Convert them first, with Map or MapValues.");
      return Rejected{};
    }
  }};
}

template <class Less>
auto least_by(Less less) {
  return ForInput{[less = std::move(less)]<class T>(std::type_identity<T>) {
    if constexpr (require_order<T, Less>()) return LeastFn<T, Less>{less};
    else return Rejected{};
  }};
}

}  // namespace detail

/// Adds values up. The result has the values' type, and is zero for no values. An integer or decimal sum that does not
/// fit fails the job.
struct Sum {
  /// Adds up the elements.
  static auto globally(SourceLine line = SourceLine::current()) {
    return detail::CombineGlobally("Sum", line, detail::summing());
  }

  /// Takes `KV<K, V>`, and emits each key with the sum of its values.
  static auto per_key(SourceLine line = SourceLine::current()) {
    return detail::combine_per_key("Sum", line, detail::summing());
  }

  /// A part of an `Aggregate`, which adds up a field.
  template <class Get>
  static auto of(Get field) {
    return detail::FieldAggregate{"Sum", std::move(field), detail::summing()};
  }
};

/// The mean is a double, or a `Decimal` if the values are. Like `Min` and `Max`, it has no result for no values.
struct Mean {
  static auto globally(SourceLine line = SourceLine::current()) {
    return detail::CombineGlobally("Mean", line, detail::averaging());
  }
  static auto per_key(SourceLine line = SourceLine::current()) {
    return detail::combine_per_key("Mean", line, detail::averaging());
  }

  /// A part of an `Aggregate`, which gives the mean of a field.
  template <class Get>
  static auto of(Get field) {
    return detail::FieldAggregate{"Mean", std::move(field), detail::averaging()};
  }
};

/// Finds the least value by `less`, of the collection, of each key, or of a field in an `Aggregate`.
struct Min {
  template <class Less = detail::NaturalOrder>
  static auto globally(Less less = {}, SourceLine line = SourceLine::current()) {
    return detail::CombineGlobally("Min", line, detail::least_by(std::move(less)));
  }
  template <class Less = detail::NaturalOrder>
  static auto per_key(Less less = {}, SourceLine line = SourceLine::current()) {
    return detail::combine_per_key("Min", line, detail::least_by(std::move(less)));
  }
  template <class Get, class Less = detail::NaturalOrder>
  static auto of(Get field, Less less = {}) {
    return detail::FieldAggregate{"Min", std::move(field), detail::least_by(std::move(less))};
  }
};

/// Finds the greatest value by `less`, of the collection, of each key, or of a field in an `Aggregate`. By default NaN
/// is the greatest.
struct Max {
  template <class Less = detail::NaturalOrder>
  static auto globally(Less less = {}, SourceLine line = SourceLine::current()) {
    return detail::CombineGlobally("Max", line, detail::least_by(detail::Reversed<Less>{std::move(less)}));
  }
  template <class Less = detail::NaturalOrder>
  static auto per_key(Less less = {}, SourceLine line = SourceLine::current()) {
    return detail::combine_per_key("Max", line, detail::least_by(detail::Reversed<Less>{std::move(less)}));
  }
  template <class Get, class Less = detail::NaturalOrder>
  static auto of(Get field, Less less = {}) {
    return detail::FieldAggregate{"Max", std::move(field), detail::least_by(detail::Reversed<Less>{std::move(less)})};
  }
};

}  // namespace millrace

#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace millrace {

/// The values that a `where` lets through. One of the functions below makes it.
template <class Bound>
struct ValueRange {
  std::optional<Bound> lower{};
  std::optional<Bound> upper{};
  bool includes_bounds = true;
};

namespace detail {

/// Text is copied, since the range outlives the call, and a calendar's date becomes what fields hold.
template <class Value>
using BoundOf = std::conditional_t<
    std::is_convertible_v<Value, std::string_view>, std::string,
    std::conditional_t<std::is_same_v<Value, std::chrono::year_month_day>, std::chrono::sys_days, Value>>;

/// Compares as `<` does, except that integers of any two types compare by their values.
template <class A, class B>
bool precedes(const A& a, const B& b) {
  if constexpr (std::is_integral_v<A> && std::is_integral_v<B>) return std::cmp_less(+a, +b);
  else if constexpr (std::is_arithmetic_v<A> && std::is_arithmetic_v<B>)
    return static_cast<double>(a) < static_cast<double>(b);
  else return a < b;
}

template <class Value>
bool is_nan(const Value& value) {
  if constexpr (std::is_floating_point_v<Value>) return __builtin_isnan(value) != 0;
  else return false;
}

/// Whether any value from `least` to `most` is in the range. Neither they nor its bounds may be NaN.
template <class Bound, class Value>
bool overlaps(const ValueRange<Bound>& range, const Value& least, const Value& most) {
  // Both sides are evaluated, since a branch on a row's value cannot be predicted.
  bool holds = true;
  if (range.lower) holds &= range.includes_bounds ? !precedes(most, *range.lower) : precedes(*range.lower, most);
  if (range.upper) holds &= range.includes_bounds ? !precedes(*range.upper, least) : precedes(least, *range.upper);
  return holds;
}

}  // namespace detail

/// The range of the values that are below `bound`.
template <class Value>
ValueRange<detail::BoundOf<Value>> less_than(Value bound) {
  return {.upper = detail::BoundOf<Value>(std::move(bound)), .includes_bounds = false};
}

/// The range of the values up to `bound`, which is included.
template <class Value>
ValueRange<detail::BoundOf<Value>> at_most(Value bound) {
  return {.upper = detail::BoundOf<Value>(std::move(bound))};
}

/// The range of the values that are above `bound`.
template <class Value>
ValueRange<detail::BoundOf<Value>> greater_than(Value bound) {
  return {.lower = detail::BoundOf<Value>(std::move(bound)), .includes_bounds = false};
}

/// The range of the values from `bound` on.
template <class Value>
ValueRange<detail::BoundOf<Value>> at_least(Value bound) {
  return {.lower = detail::BoundOf<Value>(std::move(bound))};
}

/// Both ends are included, as in SQL.
template <class First, class Last>
auto between(First first, Last last) {
  using Bound = std::common_type_t<detail::BoundOf<First>, detail::BoundOf<Last>>;
  return ValueRange<Bound>{Bound(std::move(first)), Bound(std::move(last))};
}

/// The range that has only this value.
template <class Value>
auto equal_to(Value value) {
  return between(value, value);
}

}  // namespace millrace

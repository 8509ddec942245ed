#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "millrace/coders/decimal.h"

namespace millrace {

/// In a sort key, a value that sorts from the greatest to the least.
template <class T>
struct Descending {
  T value;
};

/// Lets `Descending{value}` deduce its type.
template <class T>
Descending(T) -> Descending<T>;

namespace detail {

void append_text_to_sort_key(std::string_view text, Encoder& key);
void append_decimal_to_sort_key(const Decimal& number, Encoder& key);

/// Appends bytes that compare as the value does. No value's bytes are the start of another's, so several can follow one
/// another. NaN is the greatest number, an empty optional the least value, and a struct goes by its fields in order.
template <class T>
void append_to_sort_key(const T& value, Encoder& key) {
  using enum Shape;
  const auto append = [&key](const auto& part) { detail::append_to_sort_key(part, key); };
  if constexpr (kIsInstanceOf<T, Descending>) {
    const std::size_t start = key.size();
    append(value.value);
    key.invert_from(start);
  } else if constexpr (std::is_convertible_v<const T&, std::string_view>) {
    append_text_to_sort_key(value, key);
  } else if constexpr (std::is_same_v<T, Decimal>) {
    append_decimal_to_sort_key(value, key);
  } else if constexpr (kIsInstanceOf<T, std::tuple>) {
    std::apply([&append](const auto&... parts) { (append(parts), ...); }, value);
  } else if constexpr (Shaped<T, kBytes>) {
    append(value.text());
  } else if constexpr (std::is_enum_v<T>) {
    append(static_cast<std::underlying_type_t<T>>(value));
  } else if constexpr (std::is_integral_v<T>) {
    constexpr std::uint64_t kSign = std::is_signed_v<T> ? std::uint64_t{1} << ((8 * sizeof(T)) - 1) : 0;
    key.put_big_endian(static_cast<std::uint64_t>(value) ^ kSign, sizeof(T));
  } else if constexpr (Shaped<T, kFloat>) {
    using Bits = BitsOf<T>;
    constexpr Bits kSign = Bits{1} << ((8 * sizeof(T)) - 1);
    const auto bits = std::bit_cast<Bits>(value == 0 ? T{0} : value);
    const Bits ordered = (bits & kSign) != 0 ? ~bits : bits | kSign;
    append(std::isnan(value) ? std::numeric_limits<Bits>::max() : ordered);
  } else if constexpr (Shaped<T, kTime>) {
    append(value.time_since_epoch());
  } else if constexpr (Shaped<T, kDuration>) {
    append(value.count());
  } else if constexpr (Shaped<T, kOptional>) {
    append(value.has_value());
    if (value) append(*value);
  } else if constexpr (Shaped<T, kPair>) {
    append(first_of(value));
    append(second_of(value));
  } else if constexpr (Shaped<T, kRecord>) {
    for_each_field(value, append);
  } else if constexpr (Shaped<T, kSequence, kArray> && !Unordered<T>) {
    for (const typename T::value_type& element : value) {
      append(true);
      append(element);
    }
    append(false);
  } else {
    static_assert(
        kNever<T>,
        "A sort key may be a number, Decimal, text, Bytes, a time or a duration, or an optional, tuple, vector, "
        "plain struct or Descending of those. Return one of them from the key's function.");
  }
}

}  // namespace detail
}  // namespace millrace

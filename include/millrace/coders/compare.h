#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "millrace/base/hash.h"
#include "millrace/coders/encode.h"

// These functions compare and hash values by their structure. For a key type, both agree with the encoded bytes, by
// which other runners group: a type's own `operator==` is consulted only if it has no coder.
namespace millrace::detail {

template <class T>
Encoder encoded(const T& value) {
  Encoder out;
  millrace::encode(value, out);
  return out;
}

/// All the bytes of a short text, in two words that may overlap. Texts of one size are equal if these are.
struct ShortText {
  static constexpr std::size_t kMostBytes = 16;

  // Lengths cannot be predicted, so there is no branch on one from four bytes up. Four overlapping pieces cover those.
  explicit ShortText(std::string_view text) {
    const std::size_t size = text.size();
    if (size >= 4) {
      const auto piece = [text](std::size_t at) {
        std::uint32_t bytes = 0;
        std::memcpy(&bytes, text.data() + at, sizeof bytes);
        return std::uint64_t{bytes};
      };
      const std::size_t step = (size / 8) * 4;
      first = (piece(0) << 32U) | piece(step);
      last = (piece(size - 4) << 32U) | piece(size - 4 - step);
    } else if (size > 0) {
      const auto byte = [text](std::size_t at) { return std::uint64_t{static_cast<unsigned char>(text[at])}; };
      first = (byte(0) << 16U) | (byte(size / 2) << 8U) | byte(size - 1);
    }
  }

  std::uint64_t first = 0;
  std::uint64_t last = 0;
};

/// Most keys are short, and comparing those takes less time than a call of `memcmp`.
inline bool texts_equal(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return false;
  if (a.size() > ShortText::kMostBytes) return a == b;
  const ShortText x(a);
  const ShortText y(b);
  return ((x.first ^ y.first) | (x.last ^ y.last)) == 0;
}

template <class T>
bool values_equal(const T& a, const T& b) {
  using enum Shape;
  constexpr auto kEqual = [](const auto& x, const auto& y) { return detail::values_equal(x, y); };
  if constexpr (Shaped<T, kCustom>) {
    return encoded(a).bytes() == encoded(b).bytes();
  } else if constexpr (Shaped<T, kFloat>) {
    return std::bit_cast<BitsOf<T>>(a) == std::bit_cast<BitsOf<T>>(b);
  } else if constexpr (Shaped<T, kInteger>) {
    return widen(a) == widen(b);
  } else if constexpr (Shaped<T, kText>) {
    return texts_equal(a, b);
  } else if constexpr (Shaped<T, kTime>) {
    return kEqual(a.time_since_epoch(), b.time_since_epoch());
  } else if constexpr (Shaped<T, kDuration>) {
    return kEqual(a.count(), b.count());
  } else if constexpr (Shaped<T, kOptional>) {
    return a && b ? kEqual(*a, *b) : a.has_value() == b.has_value();
  } else if constexpr (Shaped<T, kVariant>) {
    return [&]<std::size_t... Is>(std::index_sequence<Is...>) {
      return a.index() == b.index() && ((a.index() == Is && kEqual(std::get<Is>(a), std::get<Is>(b))) || ...);
    }(std::make_index_sequence<std::variant_size_v<T>>{});
  } else if constexpr (Shaped<T, kPair>) {
    return kEqual(first_of(a), first_of(b)) && kEqual(second_of(a), second_of(b));
  } else if constexpr (Shaped<T, kSequence> && Unordered<T>) {
    return a.size() == b.size() && std::is_permutation(a.begin(), a.end(), b.begin(), kEqual);
  } else if constexpr (Shaped<T, kSequence, kArray>) {
    return a.size() == b.size() && std::equal(a.begin(), a.end(), b.begin(), kEqual);
  } else if constexpr (Shaped<T, kRecord>) {
    return [&]<std::size_t... Is>(std::index_sequence<Is...>) {
      return (kEqual(std::get<Is>(fields_of(a)), std::get<Is>(fields_of(b))) && ...);
    }(std::make_index_sequence<PartsOf<T>::kSize>{});
  } else {
    return a == b;
  }
}

/// The result is the same in every process and release, as `base/hash.h` explains.
template <class T>
std::uint64_t hash_value(const T& value) {
  using enum Shape;
  if constexpr (Shaped<T, kCustom>) {
    return hash_bytes(encoded(value).bytes());
  } else if constexpr (Shaped<T, kBool, kInteger>) {
    return hash_integer(widen(value));
  } else if constexpr (Shaped<T, kFloat>) {
    return hash_integer(std::bit_cast<BitsOf<T>>(value));
  } else if constexpr (Shaped<T, kText>) {
    return hash_bytes(value);
  } else if constexpr (Shaped<T, kBytes>) {
    return hash_bytes(value.text());
  } else if constexpr (Shaped<T, kTime>) {
    return detail::hash_value(value.time_since_epoch());
  } else if constexpr (Shaped<T, kDuration>) {
    return detail::hash_value(value.count());
  } else if constexpr (Shaped<T, kOptional>) {
    return value ? hash_combine(1, detail::hash_value(*value)) : 0;
  } else if constexpr (Shaped<T, kVariant>) {
    return hash_combine(value.index(), std::visit([](const auto& part) { return detail::hash_value(part); }, value));
  } else if constexpr (Shaped<T, kPair>) {
    return hash_combine(hash_combine(0, detail::hash_value(first_of(value))), detail::hash_value(second_of(value)));
  } else if constexpr (Shaped<T, kSequence, kArray>) {
    std::uint64_t hash = value.size();
    for (const typename T::value_type& element : value) {
      hash = Unordered<T> ? hash + detail::hash_value(element) : hash_combine(hash, detail::hash_value(element));
    }
    return hash;
  } else if constexpr (Shaped<T, kRecord>) {
    std::uint64_t hash = 0;
    for_each_field(value, [&hash](const auto& field) { hash = hash_combine(hash, detail::hash_value(field)); });
    return hash;
  } else {
    return 0;
  }
}

}  // namespace millrace::detail

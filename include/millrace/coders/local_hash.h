#pragma once

#include <cstdint>
#include <string_view>

#include "millrace/coders/compare.h"

// A hash for tables that never leave the process, and so need not be the stable one. It is inline, and takes one
// multiplication for a number or a short text.
namespace millrace::detail {

inline std::uint64_t mix_words(std::uint64_t a, std::uint64_t b) {
  __extension__ using Product = unsigned __int128;
  const Product product = Product{a ^ 0x9e3779b97f4a7c15U} * (b ^ 0xd6e8feb86659fd93U);
  return static_cast<std::uint64_t>(product >> 64U) ^ static_cast<std::uint64_t>(product);
}

inline std::uint64_t add_text_to_local_hash(std::uint64_t hash, std::string_view text) {
  if (text.size() > ShortText::kMostBytes) return mix_words(hash_bytes(text), hash);
  const ShortText words(text);
  return mix_words(words.first, words.last ^ hash) + text.size();
}

/// Adds `value` to a hash. Values that `values_equal` takes for equal add alike.
template <class T>
std::uint64_t add_to_local_hash(std::uint64_t hash, const T& value) {
  using enum Shape;
  if constexpr (Shaped<T, kBool, kInteger>) {
    return mix_words(widen(value), hash);
  } else if constexpr (Shaped<T, kText>) {
    return add_text_to_local_hash(hash, value);
  } else if constexpr (Shaped<T, kPair>) {
    return detail::add_to_local_hash(detail::add_to_local_hash(hash, first_of(value)), second_of(value));
  } else if constexpr (Shaped<T, kRecord>) {
    for_each_field(value, [&hash](const auto& field) { hash = detail::add_to_local_hash(hash, field); });
    return hash;
  } else {
    return mix_words(detail::hash_value(value), hash);
  }
}

/// A second round spreads keys that differ only in a few bits, as counters do, over all of a table.
template <class T>
std::uint64_t local_hash(const T& value) {
  return mix_words(detail::add_to_local_hash(0, value), 0);
}

inline std::uint64_t local_hash_of_text(std::string_view text) { return mix_words(add_text_to_local_hash(0, text), 0); }

}  // namespace millrace::detail

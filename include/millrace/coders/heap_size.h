#pragma once

#include <cstddef>
#include <string>

#include "millrace/coders/compare.h"
#include "millrace/coders/shape.h"

namespace millrace::detail {

/// The allocator adds about this much to a block, for its header and for rounding.
inline constexpr std::size_t kAllocationOverhead = 16;

/// A node of a list, tree or hash table takes about this much beside its value.
inline constexpr std::size_t kNodeOverhead = 32 + kAllocationOverhead;

/// A value that cannot be looked into is taken to own this much. It may be an image, so batches of such values are kept
/// short.
inline constexpr std::size_t kOpaqueHeapGuess = std::size_t{16} << 10U;

constexpr std::size_t block_size(std::size_t bytes) { return bytes == 0 ? 0 : bytes + kAllocationOverhead; }

/// Calls `visit` on each value that `value` directly holds in memory.
template <class T, class Visit>
void for_each_resident_part(const T& value, const Visit& visit) {
  using enum Shape;
  if constexpr (Shaped<T, kOptional>) {
    if (value) visit(*value);
  } else if constexpr (Shaped<T, kVariant>) {
    std::visit(visit, value);
  } else if constexpr (Shaped<T, kPair>) {
    visit(first_of(value));
    visit(second_of(value));
  } else if constexpr (Shaped<T, kRecord>) {
    for_each_field(value, visit);
  } else if constexpr (Shaped<T, kSequence, kArray>) {
    if constexpr (kFacts<typename T::value_type>.heap_free) {
      return;
    } else if constexpr (kIsInstanceOf<T, Iterable>) {
      for (const auto& cell : value.resident()) visit(cell.value);
    } else {
      for (const auto& element : value) visit(element);
    }
  }
}

/// An estimate of the memory that `value` owns beyond `sizeof(T)`. A class can give its own: `heap_size() const`.
template <class T>
std::size_t heap_size(const T& value) {
  using enum Shape;
  if constexpr (kFacts<T>.heap_free) {
    return 0;
  } else if constexpr (requires { std::size_t{value.heap_size()}; }) {
    return value.heap_size();
  } else if constexpr (Shaped<T, kText>) {
    return value.capacity() > std::string().capacity() ? value.capacity() + 1 + kAllocationOverhead : 0;
  } else if constexpr (Shaped<T, kBytes>) {
    return detail::heap_size(value.str());
  } else if constexpr (Shaped<T, kCustom>) {
    return block_size(encoded(value).size());
  } else if constexpr (Shaped<T, kOpaque>) {
    return kOpaqueHeapGuess;
  } else {
    std::size_t bytes = 0;
    if constexpr (kIsInstanceOf<T, Iterable>) {
      bytes = block_size(value.resident().capacity() * sizeof(typename T::Cell));
    } else if constexpr (Shaped<T, kSequence> && requires { value.data(), value.capacity(); }) {
      bytes = block_size(value.capacity() * sizeof(typename T::value_type));
    } else if constexpr (Shaped<T, kSequence>) {
      bytes = value.size() * (sizeof(typename T::value_type) + kNodeOverhead);
    }
    for_each_resident_part(value, [&bytes](const auto& part) { bytes += detail::heap_size(part); });
    return bytes;
  }
}

/// Starts loading the strings and vectors that `value` directly owns.
template <class T>
void prefetch_owned(const T& value) {
  using enum Shape;
  if constexpr (kFacts<T>.heap_free) {
    return;
  } else if constexpr (Shaped<T, kText, kSequence> && requires { value.data(); }) {
    __builtin_prefetch(value.data());
  } else if constexpr (Shaped<T, kPair, kRecord>) {
    for_each_resident_part(value, [](const auto& part) { detail::prefetch_owned(part); });
  }
}

/// Whether `value` holds a group that is too large for memory, which encoding would read in whole.
template <class T>
bool holds_paged_values(const T& value) {
  bool paged = false;
  if constexpr (kIsInstanceOf<T, Iterable>) paged = value.pages() != nullptr;
  for_each_resident_part(value, [&paged](const auto& part) { paged = paged || detail::holds_paged_values(part); });
  return paged;
}

}  // namespace millrace::detail

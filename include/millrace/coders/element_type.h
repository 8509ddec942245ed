#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <span>
#include <string_view>

#include "millrace/coders/coder_tree.h"
#include "millrace/coders/compare.h"
#include "millrace/coders/encode.h"
#include "millrace/coders/heap_size.h"
#include "millrace/coders/print.h"
#include "millrace/coders/window_coder.h"

namespace millrace::detail {

/// All that the compiled core knows of a C++ type. `to` is always uninitialised storage, and a function that throws
/// leaves it so.
struct ElementType {
  std::string_view name;
  std::size_t size = 0;
  std::size_t alignment = 0;

  void (*destroy)(void* values, std::size_t count) = nullptr;
  void (*move)(void* from, std::size_t count, void* to) = nullptr;
  void (*move_rows)(void* from, std::span<const std::uint32_t> rows, void* to) = nullptr;
  std::size_t (*heap_size)(const void* values, std::size_t count) = nullptr;

  /// This is null for a move-only type.
  void (*copy)(const void* from, std::size_t count, void* to) = nullptr;

  /// This is null for a type that cannot be printed.
  void (*print)(const void* value, Printer& out) = nullptr;

  // These are null for a type that has no coder.
  CoderTree (*coder)() = nullptr;
  void (*encode)(const void* value, Encoder& out) = nullptr;
  void (*decode)(Decoder& in, void* to) = nullptr;
  bool (*holds_paged_values)(const void* values, std::size_t count) = nullptr;

  // These are null unless the coder is deterministic. Both agree with the encoded bytes.
  bool (*equal)(const void* a, const void* b) = nullptr;
  std::uint64_t (*hash)(const void* value) = nullptr;

  /// A shared library may have a table of its own for the same type.
  bool same_as(const ElementType& other) const { return this == &other || name == other.name; }
};

template <class T>
consteval ElementType make_element_type() {
  ElementType type{.name = type_name<T>(), .size = sizeof(T), .alignment = alignof(T)};
  type.destroy = [](void* values, std::size_t count) { std::destroy_n(static_cast<T*>(values), count); };
  type.move = [](void* from, std::size_t count, void* to) {
    std::uninitialized_move_n(static_cast<T*>(from), count, static_cast<T*>(to));
  };
  type.move_rows = [](void* from, std::span<const std::uint32_t> rows, void* to) {
    std::size_t moved = 0;
    try {
      for (; moved < rows.size(); ++moved)
        new (static_cast<T*>(to) + moved) T(std::move(static_cast<T*>(from)[rows[moved]]));
    } catch (...) {
      std::destroy_n(static_cast<T*>(to), moved);
      throw;
    }
  };
  type.heap_size = [](const void* values, std::size_t count) {
    std::size_t bytes = 0;
    for (const T& value : std::span(static_cast<const T*>(values), count)) bytes += detail::heap_size(value);
    return bytes;
  };
  if constexpr (kFacts<T>.copyable) {
    type.copy = [](const void* from, std::size_t count, void* to) {
      std::uninitialized_copy_n(static_cast<const T*>(from), count, static_cast<T*>(to));
    };
  }
  if constexpr (Printable<T>) {
    type.print = [](const void* value, Printer& out) { detail::print(*static_cast<const T*>(value), out); };
  }
  if constexpr (HasCoder<T>) {
    type.coder = coder_tree<T>;
    type.encode = [](const void* value, Encoder& out) { millrace::encode(*static_cast<const T*>(value), out); };
    type.decode = [](Decoder& in, void* to) { new (to) T(millrace::decode<T>(in)); };
    type.holds_paged_values = [](const void* values, std::size_t count) {
      return std::ranges::any_of(std::span(static_cast<const T*>(values), count), detail::holds_paged_values<T>);
    };
  }
  if constexpr (KeyType<T>) {
    type.equal = [](const void* a, const void* b) {
      return detail::values_equal(*static_cast<const T*>(a), *static_cast<const T*>(b));
    };
    type.hash = [](const void* value) { return detail::hash_value(*static_cast<const T*>(value)); };
  }
  return type;
}

template <class T>
const ElementType& element_type() {
  static constexpr ElementType kType = make_element_type<T>();
  return kType;
}

// Nearly every pipeline has these, so the library compiles them once.
extern template const ElementType& element_type<std::string>();
extern template const ElementType& element_type<Bytes>();
extern template const ElementType& element_type<std::int64_t>();
extern template const ElementType& element_type<KV<std::string, std::int64_t>>();

}  // namespace millrace::detail

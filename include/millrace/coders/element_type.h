#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <new>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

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

  /// This is null unless the coder is deterministic. It agrees with the encoded bytes.
  bool (*equal)(const void* a, const void* b) = nullptr;

  /// A shared library may have a table of its own for the same type.
  bool same_as(const ElementType& other) const { return this == &other || name == other.name; }
};

/// Whether a value is moved, copied and destroyed as its bytes are. Unlike the standard trait, it holds for a pair.
template <class T>
inline constexpr bool kIsPlainBytes = std::is_trivially_move_constructible_v<T> &&
                                      std::is_trivially_copy_constructible_v<T> && std::is_trivially_destructible_v<T>;

/// All such types of one size share these functions, which are then compiled once.
template <std::size_t Size>
struct PlainBytes {
  static void destroy(void*, std::size_t) {}
  static void copy(const void* from, std::size_t count, void* to) {
    if (count != 0) std::memcpy(to, from, count * Size);
  }
  static void move(void* from, std::size_t count, void* to) { copy(from, count, to); }
  static void move_rows(void* from, std::span<const std::uint32_t> rows, void* to) {
    for (std::size_t moved = 0; moved < rows.size(); ++moved)
      std::memcpy(static_cast<char*>(to) + (moved * Size), static_cast<char*>(from) + (rows[moved] * Size), Size);
  }
};

/// The same functions for any other type.
template <class T>
struct Objects {
  static void destroy(void* values, std::size_t count) {
    for (std::size_t each = 0; each < count; ++each) static_cast<T*>(values)[each].~T();
  }
  static void copy(const void* from, std::size_t count, void* to) {
    construct(to, count, [from](std::size_t each) -> const T& { return static_cast<const T*>(from)[each]; });
  }
  static void move(void* from, std::size_t count, void* to) {
    construct(to, count, [from](std::size_t each) -> T&& { return std::move(static_cast<T*>(from)[each]); });
  }
  static void move_rows(void* from, std::span<const std::uint32_t> rows, void* to) {
    construct(to, rows.size(),
              [from, rows](std::size_t each) -> T&& { return std::move(static_cast<T*>(from)[rows[each]]); });
  }

  template <class Source>
  static void construct(void* to, std::size_t count, const Source& source) {
    std::size_t made = 0;
    try {
      for (; made < count; ++made) ::new (static_cast<T*>(to) + made) T(source(made));
    } catch (...) {
      destroy(to, made);
      throw;
    }
  }
};

template <class T>
[[gnu::cold]] void print_untyped(const void* value, Printer& out) {
  detail::print(*static_cast<const T*>(value), out);
}

/// Only tests compare elements this way.
template <class T>
[[gnu::cold]] bool equal_untyped(const void* a, const void* b) {
  return detail::values_equal(*static_cast<const T*>(a), *static_cast<const T*>(b));
}

inline std::size_t no_heap(const void*, std::size_t) { return 0; }
inline bool no_paged_values(const void*, std::size_t) { return false; }

template <class T>
consteval ElementType make_element_type() {
  using Life = std::conditional_t<kIsPlainBytes<T>, PlainBytes<sizeof(T)>, Objects<T>>;
  ElementType type{type_name<T>(), sizeof(T), alignof(T), Life::destroy, Life::move, Life::move_rows, no_heap};
  if constexpr (!kFacts<T>.heap_free) {
    type.heap_size = [](const void* values, std::size_t count) {
      std::size_t bytes = 0;
      for (std::size_t each = 0; each < count; ++each) bytes += detail::heap_size(static_cast<const T*>(values)[each]);
      return bytes;
    };
  }
  if constexpr (kFacts<T>.copyable) type.copy = Life::copy;
  if constexpr (Printable<T>) type.print = print_untyped<T>;
  if constexpr (HasCoder<T>) {
    type.coder = coder_tree<T>;
    type.encode = [](const void* value, Encoder& out) { millrace::encode(*static_cast<const T*>(value), out); };
    type.decode = [](Decoder& in, void* to) { new (to) T(millrace::decode<T>(in)); };
    type.holds_paged_values = no_paged_values;
  }
  if constexpr (HasCoder<T> && !kFacts<T>.heap_free) {
    type.holds_paged_values = [](const void* values, std::size_t count) {
      for (std::size_t each = 0; each < count; ++each) {
        if (detail::holds_paged_values(static_cast<const T*>(values)[each])) return true;
      }
      return false;
    };
  }
  if constexpr (KeyType<T>) type.equal = equal_untyped<T>;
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

#pragma once

#include <type_traits>

#include "millrace/coders/shape.h"

// Each check gives one error that says the fix, and returns false so that its caller instantiates nothing further.
namespace millrace::detail {

template <class T>
consteval bool require_element() {
  if constexpr (!kFacts<T>.owns_data) {
    static_assert(kNever<T>,
                  "An element must own its data: a string_view, span, char pointer or reference would dangle once the "
                  "step returns. Use std::string, std::vector or a value.");
    return false;
  } else {
    static_assert(std::is_move_constructible_v<T>, "An element must be movable. Hold this one in a std::unique_ptr.");
    return std::is_move_constructible_v<T>;
  }
}

template <class T>
consteval bool require_coder() {
  static_assert(HasCoder<T>,
                "This type has no coder, and is grouped or stored here. Make it, and each type in it, a plain struct "
                "(no base class, C array or pointer), list its fields with MILLRACE_FIELDS(...), or specialise "
                "millrace::Coder<T> with name, encode and decode.");
  return HasCoder<T>;
}

template <class K>
consteval bool require_key() {
  if constexpr (!require_coder<K>()) {
    return false;
  } else {
    static_assert(KeyType<K>,
                  "This key's encoding is not deterministic, so equal keys could fall into different groups. Replace a "
                  "float or double in it with an integer, and an unordered container with a sorted one; in a Coder of "
                  "your own, set deterministic = true.");
    return KeyType<K>;
  }
}

template <class T>
consteval bool require_pairs() {
  static_assert(kIsInstanceOf<T, KV>,
                "This transform needs a PCollection of KV<K, V>. Give each element a key first, with WithKeys or Map.");
  return kIsInstanceOf<T, KV>;
}

template <class T>
consteval bool require_keyed() {
  if constexpr (require_pairs<T>()) {
    return require_key<typename T::Key>();
  } else {
    return false;
  }
}

template <class T>
consteval bool require_groupable() {
  if constexpr (require_keyed<T>()) {
    return require_coder<typename T::Value>();
  } else {
    return false;
  }
}

}  // namespace millrace::detail

#pragma once

#include <array>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

#include "millrace/base/bytes.h"
#include "millrace/base/iterable.h"
#include "millrace/base/kv.h"
#include "millrace/base/meta.h"
#include "millrace/coders/byte_stream.h"
#include "millrace/coders/fields.h"

namespace millrace {

/// Specialise this to supply a coder, before the type's first use in a pipeline:
///
///     static constexpr std::string_view name = "acme.Money.v1";  // Identifies the encoding.
///     static constexpr bool deterministic = true;                // Optional; needed for a key.
///     static void encode(const Money&, Encoder&);
///     static Money decode(Decoder&);
template <class T>
struct Coder {};

namespace detail {

/// How a type is built. Each operation on values (encoding, hashing, printing...) is one switch over this.
enum class Shape : std::uint8_t {
  kCustom,
  kBool,
  kInteger,  ///< Enumerations have this shape too.
  kFloat,
  kText,
  kBytes,
  kTime,
  kDuration,
  kOptional,
  kVariant,
  kPair,
  kSequence,  ///< Sets, maps and `Iterable` have this shape too.
  kArray,
  kRecord,
  kView,
  kOpaque,
};

template <class T>
concept HasCustomCoder = requires(const T& value, Encoder& out, Decoder& in) {
  { Coder<T>::name } -> std::convertible_to<std::string_view>;
  Coder<T>::encode(value, out);
  { Coder<T>::decode(in) } -> std::same_as<T>;
};

/// A container must also have a known name, since a class that merely looks like one may hold more than its elements.
template <class T>
concept LibraryContainer = requires(const T& container) {
  typename T::value_type;
  typename T::allocator_type;
  container.begin();
  container.size();
} && (type_name<T>().starts_with("std::") || type_name<T>().starts_with("absl::"));

template <class T>
concept Unordered = kIsInstanceOf<T, Iterable> || (LibraryContainer<T> && requires { typename T::hasher; });

template <class T>
inline constexpr bool kIsArray = false;
template <class T, std::size_t N>
inline constexpr bool kIsArray<std::array<T, N>> = true;

template <class T>
inline constexpr bool kIsView = kIsInstanceOf<T, std::basic_string_view> || kIsInstanceOf<T, std::reference_wrapper> ||
                                std::is_same_v<T, const char*> || std::is_same_v<T, char*> || std::is_reference_v<T>;
template <class T, std::size_t N>
inline constexpr bool kIsView<std::span<T, N>> = true;

template <class T>
consteval Shape classify() {
  if constexpr (kIsView<T>) return Shape::kView;
  else if constexpr (HasCustomCoder<T>) return Shape::kCustom;
  else if constexpr (std::is_same_v<T, bool>) return Shape::kBool;
  else if constexpr ((std::is_integral_v<T> || std::is_enum_v<T>) && sizeof(T) <= 8) return Shape::kInteger;
  else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) return Shape::kFloat;
  else if constexpr (std::is_same_v<T, std::string>) return Shape::kText;
  else if constexpr (std::is_same_v<T, Bytes>) return Shape::kBytes;
  else if constexpr (kIsInstanceOf<T, std::chrono::time_point>) return Shape::kTime;
  else if constexpr (kIsInstanceOf<T, std::chrono::duration>) return Shape::kDuration;
  else if constexpr (kIsInstanceOf<T, std::optional>) return Shape::kOptional;
  else if constexpr (kIsInstanceOf<T, std::variant>) return Shape::kVariant;
  else if constexpr (kIsInstanceOf<T, KV> || kIsInstanceOf<T, std::pair>) return Shape::kPair;
  else if constexpr (kIsInstanceOf<T, Iterable> || LibraryContainer<T>) return Shape::kSequence;
  else if constexpr (kIsArray<T>) return Shape::kArray;
  else if constexpr (kIsInstanceOf<T, std::tuple> || ListsFields<T>) return Shape::kRecord;
  else if constexpr (PlainStruct<T>) return Shape::kRecord;
  else return Shape::kOpaque;
}

template <class T>
inline constexpr Shape kShape = classify<T>();

template <class T, Shape... Shapes>
concept Shaped = ((kShape<T> == Shapes) || ...);

template <template <class...> class Template, class... Args>
TypeList<std::remove_cv_t<Args>...> arguments_of(const Template<Args...>*);

template <class... Fields>
TypeList<std::remove_cvref_t<Fields>...> referents_of(const std::tuple<Fields...>&);

template <class T>
auto list_parts() {
  if constexpr (Shaped<T, Shape::kOptional, Shape::kVariant, Shape::kPair> || kIsInstanceOf<T, std::tuple>) {
    return decltype(arguments_of(static_cast<const T*>(nullptr))){};
  } else if constexpr (Shaped<T, Shape::kSequence, Shape::kArray>) {
    return TypeList<typename T::value_type>{};
  } else if constexpr (Shaped<T, Shape::kRecord>) {
    return decltype(referents_of(fields_of(std::declval<const T&>()))){};
  } else if constexpr (Shaped<T, Shape::kTime, Shape::kDuration>) {
    return TypeList<typename T::rep>{};
  } else {
    return TypeList<>{};
  }
}

/// The types that `T` is directly made of.
template <class T>
using PartsOf = decltype(list_parts<T>());

/// The halves of a `KV` or a `std::pair`.
template <class Pair>
const auto& first_of(const Pair& pair) {
  const auto& [first, second] = pair;
  return first;
}

template <class Pair>
const auto& second_of(const Pair& pair) {
  const auto& [first, second] = pair;
  return second;
}

template <class Pair>
using FirstOf = std::remove_cvref_t<decltype(first_of(std::declval<const Pair&>()))>;
template <class Pair>
using SecondOf = std::remove_cvref_t<decltype(second_of(std::declval<const Pair&>()))>;

/// The integer type that an integer or enumeration is stored as.
template <class T>
using IntegerOf = typename std::conditional_t<std::is_enum_v<T>, std::underlying_type<T>, std::type_identity<T>>::type;

/// The properties that hold of a type and of everything in it.
struct Facts {
  bool has_coder = true;
  bool deterministic = true;  ///< Equal values encode to equal bytes.
  bool owns_data = true;
  bool copyable = true;  ///< The standard trait will not do, since it is true of a container of move-only values.
  bool heap_free = true;

  constexpr Facts operator&(const Facts& other) const {
    return {has_coder && other.has_coder, deterministic && other.deterministic, owns_data && other.owns_data,
            copyable && other.copyable, heap_free && other.heap_free};
  }
};

/// `Enclosing` ends the recursion for a struct that contains itself.
template <class T, class... Enclosing>
consteval Facts gather_facts() {
  if constexpr ((std::is_same_v<T, Enclosing> || ...)) {
    return {};
  } else {
    Facts own{.has_coder = !Shaped<T, Shape::kView, Shape::kOpaque>,
              .deterministic = !Shaped<T, Shape::kFloat, Shape::kCustom> && !Unordered<T>,
              .owns_data = !Shaped<T, Shape::kView>,
              .copyable = std::is_copy_constructible_v<T>,
              .heap_free = std::is_trivially_destructible_v<T>};
    if constexpr (requires { Coder<T>::deterministic; }) own.deterministic = Coder<T>::deterministic;
    return [own]<class... Parts>(TypeList<Parts...>) consteval {
      return (own & ... & gather_facts<Parts, T, Enclosing...>());
    }(PartsOf<T>{});
  }
}

template <class T>
inline constexpr Facts kFacts = gather_facts<T>();

}  // namespace detail

/// A type whose values can be stored and sent.
template <class T>
concept HasCoder = detail::kFacts<T>.has_coder;

/// A type whose values can be grouped by.
template <class T>
concept KeyType = HasCoder<T> && detail::kFacts<T>.deterministic;

}  // namespace millrace

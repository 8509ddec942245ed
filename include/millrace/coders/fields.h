#pragma once

#include <boost/pfr/core.hpp>
#include <cstddef>
#include <exception>
#include <tuple>
#include <type_traits>
#include <utility>

/// Inside a class, lists the fields that make up its value, so that a coder is inferred for it. The class needs a
/// default constructor, which may be private.
#define MILLRACE_FIELDS(...)                                                   \
  friend struct ::millrace::detail::FieldAccess;                               \
  static constexpr const char* millrace_field_names() { return #__VA_ARGS__; } \
  auto millrace_fields() const { return std::tie(__VA_ARGS__); }

namespace millrace::detail {

struct FieldAccess {
  /// A list inherited from a base does not count: it would silently leave out the derived class's fields.
  template <class T>
  static constexpr bool lists_fields() {
    if constexpr (requires { &T::millrace_fields; }) {
      using Fields = decltype(std::declval<const T&>().millrace_fields());
      return std::is_same_v<decltype(&T::millrace_fields), Fields (T::*)() const> && requires { T(); };
    } else {
      return false;
    }
  }

  template <class T>
  static auto fields(const T& value) {
    return value.millrace_fields();
  }

  template <class T>
  static const char* names() {
    return T::millrace_field_names();
  }

  template <class T>
  static T make_default() {
    return T();
  }

  template <class T, class... Fields>
  static T make(Fields... fields) {
    T value{};
    std::apply([&](const Fields&... slots) { ((const_cast<Fields&>(slots) = std::move(fields)), ...); },
               value.millrace_fields());
    return value;
  }
};

template <class T>
concept ListsFields = std::is_class_v<T> && FieldAccess::lists_fields<T>();

// Stand-ins for initialisers, with which an aggregate is probed before Boost.PFR sees it. PFR stops the build on a
// base class, a reference or a C array, but such a type is a fine element wherever it needs no coder.
template <class T, std::size_t>
struct AnyFieldOf {
  template <class Field>
    requires(!std::is_same_v<Field, T>)
  operator Field() const&& {
    std::terminate();  // It is never called.
  }
};

template <class T>
struct NotABaseOf {
  template <class Field>
    requires(!std::is_base_of_v<Field, T>)
  operator Field() const&& {
    std::terminate();  // It is never called.
  }
};

inline constexpr std::size_t kMaxStructFields = 100;

template <class T, std::size_t... Is>
consteval bool has_only_plain_fields(std::index_sequence<Is...>) {
  constexpr std::size_t kCount = sizeof...(Is);
  constexpr bool kFits = requires { T{AnyFieldOf<T, Is>{}...}; };
  constexpr bool kOneMoreFits = requires { T{AnyFieldOf<T, Is>{}..., AnyFieldOf<T, kCount>{}}; };
  if constexpr (kFits && !kOneMoreFits) {
    // Parentheses, unlike braces, do not spread initialisers over an array's elements.
    constexpr bool kHasNoArray = requires { T(AnyFieldOf<T, Is>{}...); };
    if constexpr (kCount == 0) {
      return std::is_empty_v<T>;
    } else {
      return kHasNoArray && []<std::size_t First, std::size_t... Rest>(std::index_sequence<First, Rest...>) {
        return requires { T(NotABaseOf<T>{}, AnyFieldOf<T, Rest>{}...); };
      }(std::index_sequence<Is...>{});
    }
  } else if constexpr (kCount < kMaxStructFields) {
    return has_only_plain_fields<T>(std::make_index_sequence<kCount + 1>{});
  } else {
    return false;
  }
}

template <class T>
concept PlainStruct = std::is_class_v<T> && std::is_aggregate_v<T> && std::is_move_constructible_v<T> &&
                      has_only_plain_fields<T>(std::index_sequence<>{});

/// A tuple of constant references to the fields of a tuple, pair, plain struct or class that lists them.
template <class T>
auto fields_of(const T& value) {
  if constexpr (ListsFields<T>) {
    return FieldAccess::fields(value);
  } else if constexpr (!std::is_aggregate_v<T>) {
    return std::apply([](const auto&... fields) { return std::tie(fields...); }, value);
  } else if constexpr (std::is_empty_v<T>) {
    return std::tuple<>();
  } else {
    return boost::pfr::structure_tie(value);
  }
}

template <class T, class Visit>
void for_each_field(const T& value, const Visit& visit) {
  std::apply([&](const auto&... fields) { (visit(fields), ...); }, fields_of(value));
}

}  // namespace millrace::detail

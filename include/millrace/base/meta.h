#pragma once

#include <cstddef>
#include <string_view>

namespace millrace::detail {

template <class... Ts>
struct TypeList {
  static constexpr std::size_t kSize = sizeof...(Ts);
};

template <class T, template <class...> class Template>
inline constexpr bool kIsInstanceOf = false;

template <template <class...> class Template, class... Args>
inline constexpr bool kIsInstanceOf<Template<Args...>, Template> = true;

/// False, but only once instantiated: for a `static_assert` in a discarded branch.
template <class...>
inline constexpr bool kNever = false;

/// The type as the compiler spells it. For people to read: never stored, since compilers differ.
template <class T>
constexpr auto type_name() {
  const std::string_view function = __PRETTY_FUNCTION__;
  const std::size_t begin = function.find("T = ") + 4;
  return function.substr(begin, function.rfind(']') - begin);
}

}  // namespace millrace::detail

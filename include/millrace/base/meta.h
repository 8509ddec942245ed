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

/// This is false, but only once it is instantiated, so a `static_assert` in a discarded branch can use it.
template <class...>
inline constexpr bool kNever = false;

/// Returns the type's name as the compiler spells it. It is only for people to read, since compilers differ.
template <class T>
constexpr auto type_name() {
  const std::string_view function = __PRETTY_FUNCTION__;
  const std::size_t begin = function.find("T = ") + 4;
  return function.substr(begin, function.rfind(']') - begin);
}

}  // namespace millrace::detail

#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <type_traits>

#include "millrace/formats/schema.h"
#include "millrace/stage/values.h"

namespace millrace::detail {

/// All that the library knows of a type whose elements cross to or from another language.
struct CrossingType {
  const ElementType* element;
  const ValueType* value;

  /// Adds a default element, which is then filled in, and returns it.
  void* (*append)(stage::Values& values);
};

template <class T>
CrossingType crossing_type() {
  static_assert(RowType<T> || std::is_arithmetic_v<T> || std::is_same_v<T, std::string> || std::is_same_v<T, Bytes>,
                "An element that crosses to another language must be a plain struct, a std::string, Bytes or a number. "
                "Put this one in a struct.");
  const auto append = [](stage::Values& values) -> void* {
    if (values.size() == values.capacity()) values.reserve(std::max<std::size_t>(16, 2 * values.size()));
    return &values.emplace<T>(FieldAccess::make_default<T>());
  };
  return {&element_type<T>(), &value_type<T>(), append};
}

}  // namespace millrace::detail

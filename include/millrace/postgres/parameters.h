#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "millrace/formats/schema.h"

namespace millrace::postgres {

/// The values of $1, $2 and so on, as text. An empty one is null.
using Parameters = std::vector<std::optional<std::string>>;

/// Throws `std::invalid_argument` for a value that PostgreSQL has no form for.
std::optional<std::string> to_parameter(const detail::ValueType& (*type)(), const void* value);

/// Adds a value, or each field of a tuple or a struct in turn.
template <class T>
void add_parameters(const T& value, Parameters& parameters) {
  using detail::Shape;
  if constexpr (std::is_convertible_v<T, std::string_view> && !std::is_same_v<T, std::string>) {
    add_parameters(std::string(value), parameters);
  } else if constexpr (detail::Shaped<T, Shape::kRecord, Shape::kPair> && !std::is_same_v<T, RawJson>) {
    detail::for_each_field(value, [&parameters](const auto& field) { add_parameters(field, parameters); });
  } else {
    parameters.push_back(to_parameter(detail::value_type<T>, &value));
  }
}

}  // namespace millrace::postgres

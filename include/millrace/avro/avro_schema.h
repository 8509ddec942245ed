#pragma once

#include <string>

#include "millrace/formats/make_row.h"
#include "millrace/formats/schema.h"

namespace millrace {
namespace detail {

/// A registry compares the names of records, so the default does not follow the struct's, which may change.
inline constexpr const char* kAvroRecordName = "Row";

std::string derive_avro_schema(const ValueType& type, MakeRow make_value, const std::string& name = kAvroRecordName);

}  // namespace detail

/// Returns the Avro schema, in JSON, that a `T` is written with unless another is given. `name` is the record's, such
/// as "shop.Order". Throws `std::invalid_argument` for a type that Avro cannot hold.
template <class T>
std::string avro_schema(const std::string& name = detail::kAvroRecordName) {
  return detail::derive_avro_schema(detail::value_type<T>(), detail::make_row<T>, name);
}

}  // namespace millrace

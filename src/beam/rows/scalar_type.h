#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "beam/portable/beam.h"
#include "beam/portable/value_shape.h"
#include "connectors/formats/typed_values.h"

// Structs as Beam's Rows. The rules by which a stored value fits a field are those of Avro and protobuf.
namespace millrace::rows {

using formats::BadValue;
using formats::Field;
using formats::Kind;
using formats::Stored;
using formats::ValueType;
using formats::Wide;
using portable::FieldType;
using portable::RowField;
using portable::RowSchema;

inline constexpr std::string_view kMicrosInstant = "beam:logical_type:micros_instant:v1";
inline constexpr std::string_view kPreciseInstant = "beam:logical_type:timestamp:v1";
inline constexpr std::string_view kDate = "beam:logical_type:date:v1";

/// A type of Beam's that has no parts, as far as a struct is concerned.
struct ScalarType {
  /// One of the integers that a time, a date or a span is encoded as.
  struct Count {
    model::AtomicType type;
    std::int64_t nanoseconds;  ///< The length of what it counts.
  };

  Stored stored;
  std::string name;  ///< It is for messages.
  model::AtomicType atomic = model::UNSPECIFIED;

  /// A time has one count, or a row of a coarse one and a fine one. It has none if it is a `millis_instant`, which has
  /// the encoding of an element's timestamp.
  std::vector<Count> counts{};
};

/// Looks through logical types that mean nothing to us, such as `var_char`, to what represents them.
const FieldType& known_type(const FieldType& type);

/// Returns nothing for a list, a map or a row. The type must be a known one.
std::optional<ScalarType> scalar_type(const FieldType& type);

/// Returns the type of a list's items, or null if the type is no list.
const FieldType* item_type(const FieldType& type);

/// Returns "a list", "a map" or "a row".
std::string_view name_of_compound(const FieldType& type);

/// Lists a schema's fields, for a message.
std::string names_in(const RowSchema& schema);

/// The fields of a schema in their encoded order, each with the struct's field of its name, or null if there is none.
std::vector<std::pair<const RowField*, const Field*>> match_by_name(const RowSchema& schema, const ValueType& row);

}  // namespace millrace::rows

#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/formats/typed_values.h"
#include "connectors/protobuf/wire.h"

// These plan how the bytes of one value go to or from a field that has no parts. Timestamps, durations and wrappers
// count as such values, though they are messages. Planning throws `BadValue` if the types do not fit, and so does a
// plan if one value does not.
namespace millrace::protobuf {

using ReadScalar = std::function<void(std::string_view bytes, void* value)>;
using WriteScalar = std::function<void(const void* value, std::string& out)>;

ReadScalar scalar_reader(const FieldDescriptor& stored, const Field& field, const ValueType& type,
                         const formats::Conventions& conventions);

WriteScalar scalar_writer(const FieldDescriptor& stored, const Field& field, const ValueType& type);

/// The bytes of the value that a field which is no message has when it is absent.
std::string default_of(const FieldDescriptor& stored);

/// Returns the type's name for an error, such as "repeated int32".
std::string description_of(const FieldDescriptor& stored);

/// Returns the struct's field for each of the message's, or null. Throws `BadValue` if one has an undefined type.
std::vector<const Field*> fields_of_message(const Descriptor& message, const ValueType& type);

/// Whether the field is a string that spells another kind of value. An empty one then stands for none.
inline bool spells_its_value(const FieldDescriptor& stored, const ValueType& type) {
  const Kind kind = formats::without_optional(type).kind;
  return stored.type() == FieldDescriptor::TYPE_STRING && kind != Kind::kText && kind != Kind::kBytes;
}

}  // namespace millrace::protobuf

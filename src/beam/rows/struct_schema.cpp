#include "beam/rows/struct_schema.h"

#include <algorithm>

#include "millrace/base/hash.h"

namespace millrace::rows {
namespace {

FieldType atomic(model::AtomicType kind) {
  FieldType type;
  type.set_atomic_type(kind);
  return type;
}

FieldType logical(std::string_view urn, const FieldType& representation) {
  FieldType type;
  type.mutable_logical_type()->set_urn(urn);
  *type.mutable_logical_type()->mutable_representation() = representation;
  return type;
}

void add_to(RowSchema& schema, const std::string& name, const FieldType& type) {
  RowField& field = *schema.add_fields();
  field.set_name(name);
  *field.mutable_type() = type;
}

/// Beam has only signed integers, so an unsigned one takes the next size. One of 64 bits must fit in 63.
FieldType integer(const ValueType& type) {
  const std::size_t bytes = type.kind == Kind::kUnsigned ? 2 * type.size : type.size;
  if (bytes == 1) return atomic(model::BYTE);
  if (bytes == 2) return atomic(model::INT16);
  return atomic(bytes == 4 ? model::INT32 : model::INT64);
}

/// Every SDK knows instants in microseconds, so only a time that is finer gets another type.
FieldType instant(const ValueType& type) {
  const bool is_finer = type.tick < std::chrono::microseconds(1);
  RowSchema parts;
  add_to(parts, "seconds", atomic(model::INT64));
  add_to(parts, is_finer ? "subseconds" : "micros", atomic(is_finer ? model::INT32 : model::INT64));
  identify(parts);
  if (!is_finer) return logical(kMicrosInstant, row_of(parts));
  FieldType precise = logical(kPreciseInstant, row_of(parts));
  *precise.mutable_logical_type()->mutable_argument_type() = atomic(model::INT32);
  precise.mutable_logical_type()->mutable_argument()->mutable_atomic_value()->set_int32(9);
  return precise;
}

class SchemaBuilder {
 public:
  RowSchema schema(const ValueType& row) {
    if (std::ranges::count(enclosing_, &row) != 0)
      throw BadValue("Beam has no schema for a struct that contains itself");
    enclosing_.push_back(&row);
    RowSchema schema;
    for (const Field& field : row.fields) {
      try {
        add_to(schema, field.name, type_of(field, field.type()));
      } catch (const BadValue& bad) {
        throw bad.within(field.name);
      }
    }
    enclosing_.pop_back();
    identify(schema);
    return schema;
  }

 private:
  FieldType type_of(const Field& field, const ValueType& type) {
    FieldType compound;
    switch (type.kind) {
      case Kind::kBool:
        return atomic(model::BOOLEAN);
      case Kind::kSigned:
      case Kind::kUnsigned:
        return integer(type);
      case Kind::kDecimal:
        return logical(portable::urn::kDecimal, atomic(model::BYTES));
      case Kind::kFloat:
        return atomic(type.size == sizeof(float) ? model::FLOAT : model::DOUBLE);
      case Kind::kText:
      case Kind::kRawJson:
        return atomic(model::STRING);
      case Kind::kBytes:
        return atomic(model::BYTES);
      case Kind::kTime:
        return field.epoch_unit.count() > 0 ? atomic(model::INT64) : instant(type);
      case Kind::kDate:
        return logical(kDate, atomic(model::INT64));
      case Kind::kDuration:
        return atomic(model::INT64);
      case Kind::kStruct:
        return row_of(schema(type));
      case Kind::kOptional:
        compound = type_of(field, type.element());
        compound.set_nullable(true);
        break;
      case Kind::kList:
        *compound.mutable_array_type()->mutable_element_type() = type_of(field, type.element());
        break;
      case Kind::kMap:
        *compound.mutable_map_type()->mutable_key_type() = atomic(model::STRING);
        *compound.mutable_map_type()->mutable_value_type() = type_of(field, type.element());
        break;
    }
    return compound;
  }

  std::vector<const ValueType*> enclosing_;
};

}  // namespace

RowSchema schema_of(const ValueType& row) { return SchemaBuilder().schema(row); }

void identify(RowSchema& schema) {
  schema.clear_id();
  const std::string fields = schema.SerializeAsString();
  Encoder id;
  id.put_big_endian(detail::hash_bytes(fields), 8);
  id.put_big_endian(detail::hash_bytes(fields + "+"), 8);
  schema.set_id(formats::uuid_text(id.bytes()));
}

FieldType row_of(const RowSchema& schema) {
  FieldType type;
  *type.mutable_row_type()->mutable_schema() = schema;
  return type;
}

}  // namespace millrace::rows

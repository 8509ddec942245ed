// A struct's own schema, for writing when none is given.
#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <simdutf.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "connectors/avro/scalars.h"
#include "connectors/formats/row_layout.h"
#include "millrace/avro/avro_schema.h"

namespace millrace {
namespace avro {
namespace {

using OrderedJson = nlohmann::ordered_json;

bool is_avro_name(std::string_view name) {
  const auto is_allowed = [](unsigned char c) { return absl::ascii_isalnum(c) || c == '_'; };
  return !name.empty() && !absl::ascii_isdigit(static_cast<unsigned char>(name.front())) &&
         std::ranges::all_of(name, is_allowed);
}

OrderedJson decimal_schema(int precision, int scale) {
  return {{"type", "bytes"}, {"logicalType", "decimal"}, {"precision", precision}, {"scale", scale}};
}

const char* timestamp_name(const Field& field, const ValueType& type) {
  if (type.tick.count() % 1'000'000 == 0) return "timestamp-millis";
  return type.tick.count() % 1'000 != 0 && field.keeps_nanoseconds ? "timestamp-nanos" : "timestamp-micros";
}

OrderedJson scalar_schema(const Field& field, const ValueType& type) {
  switch (type.kind) {
    case Kind::kBool:
      return "boolean";
    case Kind::kSigned:
      return type.size <= sizeof(std::int32_t) ? "int" : "long";
    case Kind::kUnsigned:
      if (type.size == sizeof(std::uint64_t)) return decimal_schema(20, 0);
      return type.size < sizeof(std::int32_t) ? "int" : "long";
    case Kind::kDecimal:
      return decimal_schema(Decimal::kMaxDigits, formats::stored_places(field));
    case Kind::kFloat:
      return type.size == sizeof(float) ? "float" : "double";
    case Kind::kBytes:
      return "bytes";
    case Kind::kTime:
      return {{"type", "long"}, {"logicalType", timestamp_name(field, type)}};
    case Kind::kDate:
      return {{"type", "int"}, {"logicalType", "date"}};
    case Kind::kDuration:
      return {{"type", "long"}, {kUnitAttribute, type.tick.count()}};
    default:
      return "string";
  }
}

/// Spells a value as a schema's default does, by way of its encoding. Returns null if JSON cannot spell it.
OrderedJson scalar_default(const Field& field, const ValueType& type, const void* value) {
  if (type.kind == Kind::kBool) return formats::as<bool>(value);
  if (type.kind == Kind::kFloat) {
    const double number = formats::get_float(type, value);
    return std::isfinite(number) ? OrderedJson(number) : OrderedJson();
  }
  const Schema schema(scalar_schema(field, type).dump());
  std::string encoded;
  scalar_writer(schema.root(), field, type)(value, encoded);
  Input in(encoded);
  if (schema.root().type == Node::Type::kString) return in.sized();
  if (schema.root().type != Node::Type::kBytes) return in.zigzag();
  const std::string_view bytes = in.sized();
  std::string text(2 * bytes.size(), '\0');
  text.resize(simdutf::convert_latin1_to_utf8(bytes.data(), bytes.size(), text.data()));
  return text;
}

class SchemaDeriver {
 public:
  /// `sample` is a newly constructed value, which has the defaults. It is changed. `name` is for a struct within it.
  OrderedJson derive(const Field& field, const ValueType& type, void* sample, const std::string& name) {
    if (formats::is_scalar(type)) return scalar_schema(field, type);
    if (type.kind == Kind::kStruct) return derive_record(type, sample, name);
    if (type.kind == Kind::kOptional) {
      if (type.element().kind == Kind::kOptional) throw BadValue("Avro has no optional of an optional");
      return OrderedJson::array({"null", derive(field, type.element(), type.emplace(sample), name)});
    }
    OrderedJson within;
    type.add(sample, "", [&](void* element) { within = derive(field, type.element(), element, name); });
    if (type.kind == Kind::kList) return {{"type", "array"}, {"items", within}};
    return {{"type", "map"}, {"values", within}};
  }

 private:
  OrderedJson derive_record(const ValueType& type, void* sample, std::string name) {
    if (const auto known = names_.find(&type); known != names_.end()) return known->second;
    while (!taken_.insert(name).second) name += '_';
    names_[&type] = name;
    OrderedJson members = OrderedJson::array();
    for (const Field& field : type.fields) {
      try {
        members.push_back(derive_member(field, formats::member(sample, field), name));
      } catch (const BadValue& error) {
        throw error.within(field.name);
      }
    }
    return {{"type", "record"}, {"name", name}, {"fields", members}};
  }

  /// A field that may be missing has a default, so that a registry accepts a schema which adds it.
  OrderedJson derive_member(const Field& field, void* sample, const std::string& record_name) {
    if (!is_avro_name(field.name))
      throw BadValue("Avro's names have only letters, digits and underscores; give it such a name in describe");
    const ValueType& type = field.type();
    OrderedJson member{{"name", field.name}, {"type", derive(field, type, sample, record_name + "_" + field.name)}};
    if (type.kind == Kind::kOptional) {
      member["default"] = nullptr;
    } else if (type.kind == Kind::kList) {
      member["default"] = OrderedJson::array();
    } else if (type.kind == Kind::kMap) {
      member["default"] = OrderedJson::object();
    } else if (formats::is_scalar(type) && !formats::is_required(field)) {
      const OrderedJson initial = scalar_default(field, type, sample);
      if (!initial.is_null()) member["default"] = initial;
    }
    return member;
  }

  std::map<const ValueType*, std::string> names_;
  std::set<std::string> taken_;
};

}  // namespace
}  // namespace avro

std::string detail::derive_avro_schema(const ValueType& type, MakeRow make_value, const std::string& name) {
  for (const std::string_view part : absl::StrSplit(name, '.')) {
    if (!avro::is_avro_name(part))
      throw std::invalid_argument(fmt::format("{:?} is not a name for an Avro record, as \"shop.Order\" is", name));
  }
  try {
    return avro::SchemaDeriver().derive(Field(), type, make_value().get(), name).dump();
  } catch (const formats::BadValue& error) {
    throw std::invalid_argument(error.describe("field"));
  }
}

}  // namespace millrace

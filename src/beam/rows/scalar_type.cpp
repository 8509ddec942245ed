#include "beam/rows/scalar_type.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace millrace::rows {
namespace {

constexpr std::string_view kTimeOfDay = "beam:logical_type:time:v1";
constexpr std::string_view kDateTime = "beam:logical_type:datetime:v1";
constexpr std::int64_t kSecond = 1'000'000'000;
constexpr std::int64_t kDay = 86'400 * kSecond;

Stored stored_as(model::AtomicType type) {
  switch (type) {
    case model::BOOLEAN:
      return Stored::kFlag;
    case model::BYTE:
    case model::INT16:
    case model::INT32:
    case model::INT64:
      return Stored::kInteger;
    case model::FLOAT:
      return Stored::kFloat;
    case model::DOUBLE:
      return Stored::kDouble;
    case model::STRING:
      return Stored::kText;
    case model::BYTES:
      return Stored::kBytes;
    default:
      throw BadValue("the schema gives it no known type");
  }
}

/// The type's argument says how many decimal digits its fraction of a second has.
ScalarType::Count fraction_of(const model::LogicalType& instant) {
  const int digits = instant.argument().atomic_value().int32();
  const RowSchema& parts = instant.representation().row_type().schema();
  if (digits < 0 || digits > 9 || parts.fields_size() != 2) throw BadValue("its type of timestamp is malformed");
  std::int64_t nanoseconds = kSecond;
  for (int digit = 0; digit < digits; ++digit) nanoseconds /= 10;
  return {parts.fields(1).type().atomic_type(), nanoseconds};
}

std::optional<ScalarType> logical_scalar(const model::LogicalType& type) {
  const std::string& urn = type.urn();
  const auto counted = [&urn](Stored stored, std::vector<ScalarType::Count> counts) {
    return ScalarType{.stored = stored, .name = urn, .counts = std::move(counts)};
  };
  if (urn == portable::urn::kDecimal) return ScalarType{Stored::kDecimal, urn};
  if (urn == portable::urn::kMillisInstant) return counted(Stored::kTime, {});
  if (urn == kMicrosInstant) return counted(Stored::kTime, {{model::INT64, kSecond}, {model::INT64, 1000}});
  if (urn == kPreciseInstant) return counted(Stored::kTime, {{model::INT64, kSecond}, fraction_of(type)});
  if (urn == kDateTime) return counted(Stored::kTime, {{model::INT64, kDay}, {model::INT64, 1}});
  if (urn == kDate) return counted(Stored::kDate, {{model::INT64, kDay}});
  if (urn == kTimeOfDay) return counted(Stored::kSpan, {{model::INT64, 1}});
  return std::nullopt;
}

std::vector<std::string> names_of(const std::vector<const RowField*>& fields) {
  std::vector<std::string> names;
  names.reserve(fields.size());
  for (const RowField* field : fields) names.push_back(field->name());
  return names;
}

}  // namespace

const FieldType& known_type(const FieldType& type) {
  if (!type.has_logical_type() || logical_scalar(type.logical_type())) return type;
  return known_type(type.logical_type().representation());
}

std::optional<ScalarType> scalar_type(const FieldType& type) {
  if (type.has_logical_type()) return logical_scalar(type.logical_type());
  if (type.has_row_type() || type.has_map_type() || item_type(type) != nullptr) return std::nullopt;
  return ScalarType{stored_as(type.atomic_type()), std::string(model::AtomicType_Name(type.atomic_type())),
                    type.atomic_type()};
}

const FieldType* item_type(const FieldType& type) {
  if (type.has_array_type()) return &type.array_type().element_type();
  return type.has_iterable_type() ? &type.iterable_type().element_type() : nullptr;
}

std::string_view name_of_compound(const FieldType& type) {
  if (type.has_row_type()) return "a row";
  return type.has_map_type() ? "a map" : "a list";
}

std::string names_in(const RowSchema& schema) {
  return fmt::to_string(fmt::join(names_of(portable::fields_as_encoded(schema)), ", "));
}

std::vector<std::pair<const RowField*, const Field*>> match_by_name(const RowSchema& schema, const ValueType& row) {
  const std::vector<const RowField*> stored = portable::fields_as_encoded(schema);
  const std::vector<const Field*> own = formats::match_fields(row, names_of(stored));
  std::vector<std::pair<const RowField*, const Field*>> matches;
  matches.reserve(stored.size());
  for (std::size_t position = 0; position < stored.size(); ++position)
    matches.emplace_back(stored[position], own[position]);
  return matches;
}

}  // namespace millrace::rows

#include "connectors/postgres/types.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string_view>

#include "millrace/io/encoding.h"

namespace millrace::postgres {
namespace {

struct BuiltInType {
  std::string_view name;
  std::uint32_t oid;
  std::uint32_t array_oid;
  Family family;
  std::uint8_t size = 0;
};

// The OIDs of built-in types are the same on every server.
constexpr std::array kBuiltInTypes{
    BuiltInType{"boolean", 16, 1000, Family::kBool},
    BuiltInType{"smallint", 21, 1005, Family::kInteger, 2},
    BuiltInType{"integer", 23, 1007, Family::kInteger, 4},
    BuiltInType{"bigint", 20, 1016, Family::kInteger, 8},
    BuiltInType{"oid", 26, 1028, Family::kInteger, 4},
    BuiltInType{"real", 700, 1021, Family::kFloat, 4},
    BuiltInType{"double precision", 701, 1022, Family::kFloat, 8},
    BuiltInType{"numeric", 1700, 1231, Family::kDecimal},
    BuiltInType{"text", 25, 1009, Family::kText},
    BuiltInType{"varchar", 1043, 1015, Family::kText},
    BuiltInType{"char", 1042, 1014, Family::kText},
    BuiltInType{"uuid", 2950, 2951, Family::kText},
    BuiltInType{"bytea", 17, 1001, Family::kBytes},
    BuiltInType{"json", 114, 199, Family::kJson},
    BuiltInType{"jsonb", 3802, 3807, Family::kJson},
    BuiltInType{"timestamp", 1114, 1115, Family::kTime},
    BuiltInType{"timestamptz", 1184, 1185, Family::kTime},
    BuiltInType{"date", 1082, 1182, Family::kDate},
    BuiltInType{"interval", 1186, 1187, Family::kDuration},
};

/// Returns the column's type, or that of its elements. It is null for any other type, such as an enum.
const BuiltInType* find_type(const Column& column) {
  const auto* found = std::ranges::find_if(
      kBuiltInTypes, [&](const BuiltInType& type) { return type.oid == column.type || type.array_oid == column.type; });
  return found == kBuiltInTypes.end() ? nullptr : found;
}

std::string_view field_type_for(Family family) {
  switch (family) {
    case Family::kBool:
      return "bool";
    case Family::kInteger:
      return "integer";
    case Family::kFloat:
      return "floating-point number";
    case Family::kDecimal:
      return "Decimal";
    case Family::kText:
      return "std::string";
    case Family::kBytes:
      return "Bytes";
    case Family::kJson:
      return "RawJson";
    case Family::kTime:
      return "time";
    case Family::kDate:
      return "std::chrono::sys_days";
    case Family::kDuration:
      return "duration";
  }
  return "value";
}

/// Whether each value of one kind either becomes the same value of the other, or is refused.
bool is_exact(Family from, std::size_t from_size, Family to, std::size_t to_size) {
  if (to == Family::kFloat && from == Family::kFloat) return from_size <= to_size;
  if (to == Family::kFloat && from == Family::kInteger) return from_size < to_size;
  if (to == Family::kDecimal) return from == to || from == Family::kInteger || from == Family::kFloat;
  return from == to;
}

/// Text can stand for any JSON, and for numbers that have more digits than a `Decimal`.
bool is_spelt_out(Family field, Family column) {
  return field == Family::kText && (column == Family::kJson || column == Family::kDecimal);
}

void require_match(const FieldShape& field, const Column& column, bool (*fits)(const FieldShape&, const BuiltInType&)) {
  const BuiltInType* type = find_type(column);
  const bool is_array = type != nullptr && type->array_oid == column.type;
  if (type == nullptr && field.family == Family::kText) return;
  if (type != nullptr && is_array == field.is_list && fits(field, *type)) return;

  std::string has(field_type_for(field.family));
  if (field.size > 0) has = fmt::format("{} of {} bits", has, 8 * field.size);
  if (field.is_list) has = "list of " + has;
  const std::string is = type != nullptr ? fmt::format("{}{}", type->name, is_array ? "[]" : "")
                                         : "of a type that goes only with std::string";
  throw FatalError(
      fmt::format("the column {:?} is {}, but the field {:?} has the type {}, so values would not carry "
                  "over exactly. Change the type of one of them",
                  column.name, is, field.name, has));
}

/// The scale of a numeric column is an 11-bit signed number, in a modifier that is offset by 4.
int numeric_scale(std::int32_t modifier) {
  const auto bits = static_cast<int>(static_cast<std::uint32_t>(modifier - 4) & 0x7FFU);
  return bits < 1'024 ? bits : bits - 2'048;
}

}  // namespace

const formats::ValueType& scalar_type_of(const formats::Field& field) {
  const formats::ValueType& type = formats::without_optional(field.type());
  return type.kind == formats::Kind::kList ? formats::without_optional(type.element()) : type;
}

FieldShape FieldShape::of(const formats::Field& field) {
  const formats::ValueType& type = scalar_type_of(field);
  const bool is_list = formats::without_optional(field.type()).kind == formats::Kind::kList;
  const auto shape = [&](Family family, std::size_t size = 0) {
    return FieldShape{field.name, family, static_cast<std::uint8_t>(size), is_list};
  };
  switch (type.kind) {
    using enum formats::Kind;
    case kBool:
      return shape(Family::kBool);
    case kSigned:
    case kUnsigned:
      return shape(Family::kInteger, type.size);
    case kFloat:
      return shape(Family::kFloat, type.size);
    case kDecimal:
      return shape(Family::kDecimal);
    case kText:
      return shape(Family::kText);
    case kBytes:
      return shape(Family::kBytes);
    case kRawJson:
      return shape(Family::kJson);
    case kTime:
      return shape(Family::kTime);
    case kDate:
      return shape(Family::kDate);
    case kDuration:
      return shape(Family::kDuration);
    default:
      throw std::invalid_argument(
          fmt::format("the field {:?} holds a struct, a map or a list of lists, which has no type of column. Use a "
                      "field for each column, or RawJson for a column of JSON",
                      field.name));
  }
}

std::vector<FieldShape> shapes_of(const formats::ValueType& row) {
  if (row.fields.empty()) throw std::invalid_argument("the struct has no fields");
  std::vector<FieldShape> shapes(row.fields.size());
  std::ranges::transform(row.fields, shapes.begin(), FieldShape::of);
  return shapes;
}

std::optional<std::size_t> find_column(const std::string& field, const std::vector<Column>& columns) {
  std::vector<std::string> names(columns.size());
  std::ranges::transform(columns, names.begin(), &Column::name);
  try {
    const int index = formats::find_name({.name = field}, names);
    if (index < 0) return std::nullopt;
    return static_cast<std::size_t>(index);
  } catch (const std::runtime_error& error) {
    throw FatalError(error.what());
  }
}

std::string describe_missing_column(const std::string& field, const std::vector<Column>& columns) {
  std::vector<std::string> names(columns.size());
  std::ranges::transform(columns, names.begin(), &Column::name);
  return fmt::format("there is no column for the field {:?}, among {}", field, fmt::join(names, ", "));
}

std::string describe_value(std::string_view name, std::optional<std::string_view> text) {
  constexpr std::size_t kMostShown = 200;
  if (!text) return fmt::format("{}: null", name);
  std::string_view shown = text->substr(0, kMostShown);
  while (!is_utf8(shown)) shown.remove_suffix(1);
  return fmt::format("{}: {}{}", name, shown, shown.size() < text->size() ? "..." : "");
}

bool is_integer(const Column& column) {
  const BuiltInType* type = find_type(column);
  return type != nullptr && type->oid == column.type && type->family == Family::kInteger;
}

void require_writable(const FieldShape& field, const Column& column) {
  require_match(field, column, [](const FieldShape& from, const BuiltInType& to) {
    return is_exact(from.family, from.size, to.family, to.size) || is_spelt_out(from.family, to.family);
  });
  const BuiltInType* type = find_type(column);
  if (type == nullptr || column.modifier < 0) return;
  // The upper half of an interval's modifier has a bit for each unit that it keeps, such as days.
  constexpr std::uint32_t kAllUnits = 0x7FFF;
  const bool drops_units =
      type->family == Family::kDuration && static_cast<std::uint32_t>(column.modifier) >> 16U != kAllUnits;
  if (drops_units || (type->family == Family::kDecimal && numeric_scale(column.modifier) < 0))
    throw FatalError(fmt::format("the column {:?} would round values. Make it a plain {}", column.name, type->name));
}

void require_readable(const FieldShape& field, const Column& column) {
  require_match(field, column, [](const FieldShape& to, const BuiltInType& from) {
    // A sum of integers is a numeric. Each value is checked as it is read.
    const bool may_be_whole = from.family == Family::kDecimal && to.family == Family::kInteger;
    return may_be_whole || is_exact(from.family, from.size, to.family, to.size) || is_spelt_out(to.family, from.family);
  });
}

std::optional<int> places_kept(const FieldShape& field, const Column& column) {
  constexpr int kMicroseconds = 6;
  const BuiltInType* type = find_type(column);
  if (type == nullptr) return std::nullopt;
  if (type->family == Family::kDuration)
    return std::min(kMicroseconds, static_cast<int>(static_cast<std::uint32_t>(column.modifier) & 0xFFFFU));
  if (column.modifier < 0) return std::nullopt;
  if (type->family == Family::kDecimal && field.family != Family::kInteger) return numeric_scale(column.modifier);
  if (type->family == Family::kTime && column.modifier < kMicroseconds) return column.modifier;
  return std::nullopt;
}

}  // namespace millrace::postgres

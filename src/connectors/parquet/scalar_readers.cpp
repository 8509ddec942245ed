#include "connectors/parquet/scalar_readers.h"

#include <absl/strings/escaping.h>
#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/util/decimal.h>
#include <arrow/util/float16.h>
#include <fmt/format.h>
#include <simdutf.h>

#include <cmath>
#include <cstring>

namespace millrace::formats {
namespace {

bool takes_numbers(const ValueType& type) { return type.kind <= Kind::kFloat; }

/// Whether the field takes a number as the text that spells it. A date takes 20260131, as it does in a text format.
bool takes_numerals(const ValueType& type) { return type.kind != Kind::kBytes; }

/// `get(row)` gives text, which is read as in a text format.
template <class Get>
ColumnReader from_text(const Field& field, const ValueType& type, const Conventions& conventions, Get get) {
  if (type.kind == Kind::kText || type.kind == Kind::kBytes)
    return [get](std::int64_t row, void* value) { as<std::string>(value) = get(row); };
  return [&field, &type, conventions, get](std::int64_t row, void* value) {
    read_scalar(get(row), conventions, field, type, value);
  };
}

/// Whether all the values are known at a glance to be UTF-8, which spares checking each.
template <class Array>
bool is_all_ascii(const Array& strings) {
  if constexpr (requires { strings.total_values_length(); }) {
    if (strings.length() == 0) return true;
    return simdutf::validate_ascii(strings.GetView(0).data(), static_cast<std::size_t>(strings.total_values_length()));
  } else {
    return false;
  }
}

template <class Array>
ColumnReader from_strings(const arrow::Array& array, const Field& field, const ValueType& type,
                          const Conventions& conventions) {
  const auto& strings = static_cast<const Array&>(array);
  if (type.kind != Kind::kText || is_all_ascii(strings))
    return from_text(field, type, conventions, [&strings](std::int64_t row) { return strings.GetView(row); });
  return from_text(field, type, conventions, [&strings](std::int64_t row) {
    const std::string_view text = strings.GetView(row);
    require_utf8(text);
    return text;
  });
}

ColumnReader from_uuids(const arrow::Array& storage, const Field& field, const ValueType& type) {
  if (type.kind == Kind::kBytes) return from_strings<arrow::FixedSizeBinaryArray>(storage, field, type, {});
  if (type.kind != Kind::kText) throw BadValue("its type, UUID, does not fit the field; make that a std::string");
  return from_text(field, type, {},
                   [&uuids = static_cast<const arrow::FixedSizeBinaryArray&>(storage)](std::int64_t row) {
                     std::string text = absl::BytesToHexString(uuids.GetView(row));
                     for (const std::size_t hyphen : {8U, 13U, 18U, 23U}) text.insert(hyphen, 1, '-');
                     return text;
                   });
}

/// `get(row)` gives an integer or a floating-point number.
template <class Get>
ColumnReader convert_numbers(const arrow::Array& array, const Field& field, const ValueType& type, Get get) {
  using Number = decltype(get(0));
  // A float is read as the shortest numeral that stands for it. By way of a double, 0.1 would be 0.10000000149011612.
  if (takes_numbers(type) && !(type.kind == Kind::kDecimal && std::is_same_v<Number, float>)) {
    using Widest = std::conditional_t<std::is_floating_point_v<Number>, double, Wide>;
    return [get, &type](std::int64_t row, void* value) { set_number(type, value, Widest{get(row)}); };
  }
  if (!takes_numerals(type)) refuse_column(array);
  return from_text(field, type, {}, [get](std::int64_t row) { return fmt::to_string(get(row)); });
}

template <class Number>
ColumnReader from_numbers(const arrow::Array& array, const Field& field, const ValueType& type) {
  const auto* numbers = array.data()->GetValues<Number>(1);
  constexpr Kind kKind = std::is_floating_point_v<Number> ? Kind::kFloat
                         : std::is_signed_v<Number>       ? Kind::kSigned
                                                          : Kind::kUnsigned;
  if (type.kind == kKind && type.size == sizeof(Number))
    return [numbers](std::int64_t row, void* value) { std::memcpy(value, numbers + row, sizeof(Number)); };
  return convert_numbers(array, field, type, [numbers](std::int64_t row) { return numbers[row]; });
}

ColumnReader from_half_floats(const arrow::Array& array, const Field& field, const ValueType& type) {
  return convert_numbers(array, field, type, [bits = array.data()->GetValues<std::uint16_t>(1)](std::int64_t row) {
    return arrow::util::Float16::FromBits(bits[row]).ToDouble();
  });
}

ColumnReader from_flags(const arrow::Array& array, const Field& field, const ValueType& type) {
  const auto& flags = static_cast<const arrow::BooleanArray&>(array);
  if (takes_numbers(type))
    return [&flags, &type](std::int64_t row, void* value) { set_number(type, value, Wide{flags.Value(row)}); };
  if (type.kind != Kind::kText && type.kind != Kind::kRawJson) refuse_column(array);
  return from_text(field, type, {}, [&flags](std::int64_t row) { return flags.Value(row) ? "true" : "false"; });
}

/// Arrow would write a small number with an exponent.
std::string with_point(std::string digits, int scale) {
  if (scale <= 0) return digits.append(static_cast<std::size_t>(-scale), '0');
  const std::size_t start = digits.starts_with('-') ? 1 : 0;
  const auto places = static_cast<std::size_t>(scale);
  if (digits.size() - start <= places) digits.insert(start, places + 1 - (digits.size() - start), '0');
  return digits.insert(digits.size() - places, 1, '.');
}

template <class Array, class Value>
ColumnReader from_decimals(const arrow::Array& array, const Field& field, const ValueType& type) {
  if (!takes_numerals(type)) refuse_column(array);
  const auto& decimals = static_cast<const Array&>(array);
  const int scale = static_cast<const arrow::DecimalType&>(*array.type()).scale();
  constexpr int kMostDigits = arrow::Decimal256Type::kMaxPrecision;
  if (scale < -kMostDigits || scale > kMostDigits) refuse_column(array);
  const auto exactly = [&decimals, scale, &field, &type](std::int64_t row, void* value) {
    const std::string text = with_point(Value(decimals.GetValue(row)).ToIntegerString(), scale);
    read_scalar(text, {{DecimalMark::kPoint}}, field, type, value);
  };
  if (sizeof(Value) != sizeof(Wide) || scale < 0) return exactly;
  const auto units_in = [&decimals](std::int64_t row) {
    Wide units = 0;
    std::memcpy(&units, decimals.GetValue(row), sizeof units);
    return units;
  };
  if (type.kind == Kind::kDecimal && scale <= Decimal::kMaxDigits) {
    return [units_in, scale](std::int64_t row, void* value) {
      try {
        as<Decimal>(value) = Decimal::from_units(units_in(row), scale);
      } catch (const std::overflow_error& error) {
        throw BadValue(error.what());
      }
    };
  }
  if (type.kind != Kind::kFloat || scale > 22) return exactly;
  // Both are exact as doubles, so their quotient is the nearest there is.
  return [units_in, &type, exactly, divisor = std::pow(10.0, scale)](std::int64_t row, void* value) {
    const Wide units = units_in(row);
    if (units <= -kExactInDouble || units >= kExactInDouble) return exactly(row, value);
    set_number(type, value, static_cast<double>(static_cast<std::int64_t>(units)) / divisor);
  };
}

ColumnReader from_extension(const arrow::Array& array, const Field& field, const ValueType& type,
                            const Conventions& conventions) {
  const auto& extended = static_cast<const arrow::ExtensionArray&>(array);
  if (extended.extension_type()->extension_name() == "arrow.uuid") return from_uuids(*extended.storage(), field, type);
  return read_scalars(*extended.storage(), field, type, conventions);
}

}  // namespace

void refuse_column(const arrow::Array& array, std::string_view advice) {
  throw BadValue(fmt::format("its type, {}, does not fit the field{}", array.type()->ToString(), advice));
}

ColumnReader read_scalars(const arrow::Array& array, const Field& field, const ValueType& type,
                          const Conventions& conventions) {
  switch (array.type_id()) {
    case arrow::Type::INT8:
      return from_numbers<std::int8_t>(array, field, type);
    case arrow::Type::INT16:
      return from_numbers<std::int16_t>(array, field, type);
    case arrow::Type::INT32:
      return from_numbers<std::int32_t>(array, field, type);
    case arrow::Type::INT64:
      return from_numbers<std::int64_t>(array, field, type);
    case arrow::Type::UINT8:
      return from_numbers<std::uint8_t>(array, field, type);
    case arrow::Type::UINT16:
      return from_numbers<std::uint16_t>(array, field, type);
    case arrow::Type::UINT32:
      return from_numbers<std::uint32_t>(array, field, type);
    case arrow::Type::UINT64:
      return from_numbers<std::uint64_t>(array, field, type);
    case arrow::Type::FLOAT:
      return from_numbers<float>(array, field, type);
    case arrow::Type::DOUBLE:
      return from_numbers<double>(array, field, type);
    case arrow::Type::DECIMAL32:
      return from_decimals<arrow::Decimal32Array, arrow::Decimal32>(array, field, type);
    case arrow::Type::DECIMAL64:
      return from_decimals<arrow::Decimal64Array, arrow::Decimal64>(array, field, type);
    case arrow::Type::DECIMAL128:
      return from_decimals<arrow::Decimal128Array, arrow::Decimal128>(array, field, type);
    case arrow::Type::DECIMAL256:
      return from_decimals<arrow::Decimal256Array, arrow::Decimal256>(array, field, type);
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
      return from_strings<arrow::BinaryArray>(array, field, type, conventions);
    case arrow::Type::LARGE_STRING:
    case arrow::Type::LARGE_BINARY:
      return from_strings<arrow::LargeBinaryArray>(array, field, type, conventions);
    case arrow::Type::STRING_VIEW:
    case arrow::Type::BINARY_VIEW:
      return from_strings<arrow::BinaryViewArray>(array, field, type, conventions);
    case arrow::Type::FIXED_SIZE_BINARY:
      if (type.kind == Kind::kDuration) return read_intervals(array, type);
      return from_strings<arrow::FixedSizeBinaryArray>(array, field, type, conventions);
    case arrow::Type::HALF_FLOAT:
      return from_half_floats(array, field, type);
    case arrow::Type::BOOL:
      return from_flags(array, field, type);
    case arrow::Type::EXTENSION:
      return from_extension(array, field, type, conventions);
    default:
      return read_times(array, type);
  }
}

}  // namespace millrace::formats

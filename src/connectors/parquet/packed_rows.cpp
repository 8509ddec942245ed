#include "connectors/parquet/packed_rows.h"

#include <arrow/builder.h>

#include <bit>
#include <functional>
#include <limits>

#include "connectors/formats/scalar_text.h"
#include "connectors/parquet/arrow_files.h"

namespace millrace::formats {
namespace {

constexpr std::int64_t kMicrosecond = 1'000;
constexpr std::int64_t kMillisecond = 1'000'000;
constexpr std::int64_t kSecond = 1'000'000'000;

/// The unit of a column of times or durations.
struct ColumnUnit {
  arrow::TimeUnit::type name;
  std::int64_t nanoseconds;
};

/// The coarsest of Arrow's units that holds a tick of so many nanoseconds.
ColumnUnit unit_that_holds(std::int64_t tick) {
  if (tick % kSecond == 0) return {arrow::TimeUnit::SECOND, kSecond};
  if (tick % kMillisecond == 0) return {arrow::TimeUnit::MILLI, kMillisecond};
  if (tick % kMicrosecond == 0) return {arrow::TimeUnit::MICRO, kMicrosecond};
  return {arrow::TimeUnit::NANO, 1};
}

/// Parquet has no timestamps in seconds, and Spark refuses a file that has any in nanoseconds.
ColumnUnit timestamp_unit(std::int64_t tick, bool keeps_nanoseconds) {
  if (tick % kMillisecond == 0) return {arrow::TimeUnit::MILLI, kMillisecond};
  return unit_that_holds(keeps_nanoseconds ? tick : kMicrosecond);
}

std::shared_ptr<arrow::Field> arrow_field(const std::string& name, const Layout& outer);

std::shared_ptr<arrow::DataType> arrow_type(const Layout& type) {
  const auto width = static_cast<std::size_t>(std::countr_zero(type.size));
  switch (type.kind) {
    case Kind::kBool:
      return arrow::boolean();
    case Kind::kSigned:
      return std::array{arrow::int8(), arrow::int16(), arrow::int32(), arrow::int64()}.at(width);
    case Kind::kUnsigned:
      return std::array{arrow::uint8(), arrow::uint16(), arrow::uint32(), arrow::uint64()}.at(width);
    case Kind::kFloat:
      return type.size == sizeof(float) ? arrow::float32() : arrow::float64();
    case Kind::kBytes:
      return arrow::binary();
    case Kind::kTime:
      return arrow::timestamp(timestamp_unit(type.unit, type.keeps_nanoseconds).name, "UTC");
    case Kind::kDuration:
      return arrow::duration(unit_that_holds(type.unit).name);
    case Kind::kDecimal:
      return arrow::decimal128(Decimal::kMaxDigits, static_cast<std::int32_t>(type.unit));
    case Kind::kDate:
      return arrow::date32();
    case Kind::kList:
      return arrow::list(arrow_field("element", type.parts.front()));
    case Kind::kMap:
      return arrow::map(arrow::utf8(), arrow_field("value", type.parts.front()));
    case Kind::kStruct: {
      if (type.parts.empty()) throw std::invalid_argument("Parquet cannot hold a struct with no fields");
      arrow::FieldVector fields;
      for (const Layout& field : type.parts) fields.push_back(arrow_field(field.name, field));
      return arrow::struct_(fields);
    }
    default:
      return arrow::utf8();
  }
}

std::shared_ptr<arrow::Field> arrow_field(const std::string& name, const Layout& outer) {
  const Layout* inner = &outer;
  while (inner->kind == Kind::kOptional) inner = &inner->parts.front();
  return arrow::field(name, arrow_type(*inner), outer.kind == Kind::kOptional);
}

void pack_text(std::string_view text, std::string& out) {
  if (text.size() >= (std::size_t{1} << 30U)) throw BadValue("a value in Parquet must be under 1 GiB");
  const auto size = static_cast<std::uint32_t>(text.size());
  out.append(reinterpret_cast<const char*>(&size), sizeof size).append(text);
}

void pack_decimal(const Decimal& number, int places, std::string& out) {
  require_places(number, places);
  try {
    const Decimal::Units units = number.to_units(places);
    out.append(reinterpret_cast<const char*>(&units), sizeof units);
  } catch (const std::overflow_error&) {
    throw BadValue(fmt::format(
        "{} is too large for a column of DECIMAL({}, {}); give the field fewer decimals, such as decimals({})", number,
        Decimal::kMaxDigits, places, number.places()));
  }
}

void pack_scalar(const Field& field, const ValueType& type, const void* value, std::string& out) {
  switch (type.kind) {
    case Kind::kText:
    case Kind::kRawJson:
      require_utf8(as<std::string>(value));
      return pack_text(as<std::string>(value), out);
    case Kind::kBytes:
      return pack_text(as<std::string>(value), out);
    case Kind::kDecimal:
      return pack_decimal(as<Decimal>(value), stored_places(field), out);
    case Kind::kTime:
    case Kind::kDate:
    case Kind::kDuration:
      if (!nanoseconds_that_fit(field, type).contains(get_nanoseconds(type, value)))
        throw BadValue("the time is out of Parquet's range");
      break;
    default:
      break;
  }
  out.append(static_cast<const char*>(value), type.size);
}

template <class ArrowType>
arrow::Status append_number(std::string_view& packed, arrow::ArrayBuilder& builder) {
  return static_cast<arrow::NumericBuilder<ArrowType>&>(builder).Append(take<typename ArrowType::c_type>(packed));
}

template <class ArrowType, class... Wider>
arrow::Status append_by_width(std::size_t size, std::string_view& packed, arrow::ArrayBuilder& builder) {
  if constexpr (sizeof...(Wider) > 0) {
    if (size != sizeof(typename ArrowType::c_type)) return append_by_width<Wider...>(size, packed, builder);
  }
  return append_number<ArrowType>(packed, builder);
}

arrow::Status append_scalar(std::string_view& packed, const Layout& type, arrow::ArrayBuilder& builder) {
  switch (type.kind) {
    case Kind::kBool:
      return static_cast<arrow::BooleanBuilder&>(builder).Append(take<std::uint8_t>(packed) != 0);
    case Kind::kSigned:
      return append_by_width<arrow::Int8Type, arrow::Int16Type, arrow::Int32Type, arrow::Int64Type>(type.size, packed,
                                                                                                    builder);
    case Kind::kUnsigned:
      return append_by_width<arrow::UInt8Type, arrow::UInt16Type, arrow::UInt32Type, arrow::UInt64Type>(
          type.size, packed, builder);
    case Kind::kFloat:
      return append_by_width<arrow::FloatType, arrow::DoubleType>(type.size, packed, builder);
    case Kind::kTime:
      return static_cast<arrow::TimestampBuilder&>(builder).Append(
          in_unit(take<std::int64_t>(packed), type.unit, column_tick(type)));
    case Kind::kDuration:
      return static_cast<arrow::DurationBuilder&>(builder).Append(
          in_unit(take<std::int64_t>(packed), type.unit, column_tick(type)));
    case Kind::kDecimal:
      return static_cast<arrow::FixedSizeBinaryBuilder&>(builder).Append(take_bytes(packed, type.size).data());
    case Kind::kDate:
      return static_cast<arrow::Date32Builder&>(builder).Append(static_cast<std::int32_t>(take<std::int64_t>(packed)));
    default:
      return static_cast<arrow::BinaryBuilder&>(builder).Append(take_bytes(packed, take<std::uint32_t>(packed)));
  }
}

}  // namespace

std::shared_ptr<arrow::Schema> arrow_schema(const Layout& row) { return arrow::schema(arrow_type(row)->fields()); }

std::int64_t column_tick(const Layout& type) {
  if (type.kind == Kind::kDuration) return unit_that_holds(type.unit).nanoseconds;
  return timestamp_unit(type.unit, type.keeps_nanoseconds).nanoseconds;
}

NanosecondRange nanoseconds_that_fit(const Field& field, const ValueType& type) {
  const std::int64_t tick = type.tick.count();
  if (type.kind == Kind::kDate)
    return {Wide{std::numeric_limits<std::int32_t>::min()} * tick,
            Wide{std::numeric_limits<std::int32_t>::max()} * tick};
  // Spark and DuckDB turn milliseconds into microseconds as they read, and fail if those overflow.
  const std::int64_t unit = type.kind == Kind::kDuration
                                ? unit_that_holds(tick).nanoseconds
                                : std::min(timestamp_unit(tick, field.keeps_nanoseconds).nanoseconds, kMicrosecond);
  return {Wide{std::numeric_limits<std::int64_t>::min()} * unit, Wide{std::numeric_limits<std::int64_t>::max()} * unit};
}

void pack(const Field& field, const ValueType& type, const void* value, std::string& out) {
  if (is_scalar(type)) {
    pack_scalar(field, type, value, out);
  } else if (type.kind == Kind::kOptional) {
    const void* inner = type.value_or_null(value);
    out.push_back(inner == nullptr ? '\0' : '\1');
    if (inner != nullptr) pack(field, type.element(), inner, out);
  } else if (type.kind == Kind::kStruct) {
    for (const Field& part : type.fields) {
      try {
        pack(part, part.type(), member(value, part), out);
      } catch (const BadValue& error) {
        throw error.within(part.name);
      }
    }
  } else {
    const auto pack_item = [&](std::string_view key, const void* element) {
      out.push_back('\1');
      if (type.kind == Kind::kMap) {
        require_utf8(key);
        pack_text(key, out);
      }
      pack(field, type.element(), element, out);
    };
    // By reference, it fits in a std::function without an allocation.
    type.for_each(value, std::cref(pack_item));
    out.push_back('\0');
  }
}

void unpack(std::string_view& packed, const Layout& type, arrow::ArrayBuilder& builder) {
  if (type.kind < Kind::kOptional) {
    check(append_scalar(packed, type, builder));
    return;
  }
  if (type.kind == Kind::kOptional) {
    if (take<char>(packed) == 0) {
      check(builder.AppendNull());
    } else {
      unpack(packed, type.parts.front(), builder);
    }
    return;
  }
  if (type.kind == Kind::kStruct) {
    auto& structs = static_cast<arrow::StructBuilder&>(builder);
    check(structs.Append());
    for (int index = 0; const Layout& field : type.parts) unpack(packed, field, *structs.field_builder(index++));
  } else if (type.kind == Kind::kList) {
    auto& lists = static_cast<arrow::ListBuilder&>(builder);
    check(lists.Append());
    while (take<char>(packed) != 0) unpack(packed, type.parts.front(), *lists.value_builder());
  } else {
    auto& maps = static_cast<arrow::MapBuilder&>(builder);
    check(maps.Append());
    while (take<char>(packed) != 0) {
      unpack(packed, {.kind = Kind::kText}, *maps.key_builder());
      unpack(packed, type.parts.front(), *maps.item_builder());
    }
  }
}

std::string_view take_value(std::string_view& packed, const Layout& type) {
  const std::string_view start = packed;
  if (type.kind < Kind::kOptional) {
    take_bytes(packed, type.size != 0 ? type.size : take<std::uint32_t>(packed));
  } else if (type.kind == Kind::kOptional) {
    if (take<char>(packed) != 0) take_value(packed, type.parts.front());
  } else if (type.kind == Kind::kStruct) {
    for (const Layout& field : type.parts) take_value(packed, field);
  } else {
    while (take<char>(packed) != 0) {
      if (type.kind == Kind::kMap) take_value(packed, {.kind = Kind::kText});
      take_value(packed, type.parts.front());
    }
  }
  return start.substr(0, start.size() - packed.size());
}

void throw_unlike_row() {
  throw std::runtime_error(
      "a row that an earlier release left in the checkpoint does not fit the struct, and has no names to go by. "
      "Restore the struct until those rows are written, as they are by a drain");
}

}  // namespace millrace::formats

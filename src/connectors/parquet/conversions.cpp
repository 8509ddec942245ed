#include "connectors/parquet/conversions.h"

#include <parquet/types.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstring>
#include <limits>
#include <new>

#include "coders/decimal_parts.h"
#include "connectors/parquet/scalar_readers.h"

namespace millrace::formats {
namespace {

/// Calls `make(bytes)` for each stored value. The bytes go on to the end of all the values.
template <class Make>
Conversion each_value(std::size_t stored_size, Make make) {
  using Cell = decltype(make(std::string_view()));
  const auto convert = [stored_size, make](std::string_view stored, void* cells) {
    // No store can change these copies, so they stay in registers.
    const Make make_cell = make;
    const std::size_t step = stored_size;
    for (auto* cell = static_cast<Cell*>(cells); !stored.empty(); stored.remove_prefix(step), ++cell)
      ::new (cell) Cell(make_cell(stored));
  };
  return {.stored_size = stored_size, .cell_size = sizeof(Cell), .convert = convert};
}

template <class Stored>
Stored load_plain(std::string_view bytes) {
  Stored value{};
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

Wide load_big_endian(std::string_view bytes, std::size_t width) {
  std::array<std::uint64_t, 2> halves{};
  if (bytes.size() >= sizeof halves) {
    std::memcpy(halves.data(), bytes.data(), sizeof halves);
  } else {
    std::memcpy(halves.data(), bytes.data(), width);
  }
  const auto high = static_cast<std::int64_t>(__builtin_bswap64(halves[0]));
  return ((Wide{high} << 64U) | __builtin_bswap64(halves[1])) >> (8 * (sizeof halves - width));
}

/// A column that stores integers, whatever they count, and the range of them that a conversion takes.
struct Integers {
  template <class Limit>
  Integers within_type() const {
    return within(std::numeric_limits<Limit>::min(), std::numeric_limits<Limit>::max());
  }

  Integers within(Wide lowest, Wide highest) const {
    Integers narrower = *this;
    narrower.least = static_cast<std::int64_t>(std::max<Wide>(least, lowest));
    narrower.most = static_cast<std::int64_t>(std::min<Wide>(most, highest));
    return narrower;
  }

  /// Makes each cell from a `std::int64_t`.
  template <class Make>
  std::optional<Conversion> to(Make make) const {
    const auto checked = [make, lowest = least, highest = most](auto number) {
      if (number < lowest || number > highest) leave_to_general_reader();
      return make(static_cast<std::int64_t>(number));
    };
    const auto loading = [&checked](std::size_t size, auto load) {
      return each_value(size, [checked, load](std::string_view bytes) { return checked(load(bytes)); });
    };
    switch (stored->physical_type()) {
      case parquet::Type::INT32:
        return loading(4, [mask = is_unsigned ? std::int64_t{0xFFFF'FFFF} : -1](std::string_view bytes) {
          return load_plain<std::int32_t>(bytes) & mask;
        });
      case parquet::Type::INT64:
        return loading(8, [](std::string_view bytes) { return load_plain<std::int64_t>(bytes); });
      case parquet::Type::INT96:
        return loading(12, [](std::string_view bytes) {
          return parquet::Int96GetMicroSeconds(load_plain<parquet::Int96>(bytes));
        });
      default:
        if (big_endian_width() == 0) return std::nullopt;
        return loading(big_endian_width(),
                       [width = big_endian_width()](std::string_view bytes) { return load_big_endian(bytes, width); });
    }
  }

  /// Returns 0 unless the integers are arrays of bytes that fit in 128 bits.
  std::size_t big_endian_width() const {
    if (stored->physical_type() != parquet::Type::FIXED_LEN_BYTE_ARRAY) return 0;
    const auto width = static_cast<std::size_t>(stored->type_length());
    return width <= sizeof(Wide) ? width : 0;
  }

  const parquet::ColumnDescriptor* stored;
  bool is_unsigned = false;
  std::int64_t least = std::numeric_limits<std::int64_t>::min();
  std::int64_t most = std::numeric_limits<std::int64_t>::max();
};

/// Divides each by `divisor`, which must leave no remainder.
template <class Cell>
std::optional<Conversion> to_cells_of(const Integers& numbers, std::int64_t divisor) {
  if (divisor == 1) return numbers.to([](std::int64_t number) { return static_cast<Cell>(number); });
  return numbers.to([divisor](std::int64_t number) {
    if (number % divisor != 0) leave_to_general_reader();
    return static_cast<Cell>(number / divisor);
  });
}

std::optional<Conversion> to_integers(const Integers& all, std::int64_t divisor, const ValueType& type) {
  const bool is_signed = type.kind == Kind::kSigned;
  const Wide most = (Wide{1} << ((8 * type.size) - (is_signed ? 1 : 0))) - 1;
  const Integers numbers = all.within(is_signed ? (-most - 1) * divisor : 0, most * divisor);
  switch (type.size) {
    case 1:
      return to_cells_of<std::uint8_t>(numbers, divisor);
    case 2:
      return to_cells_of<std::uint16_t>(numbers, divisor);
    case 4:
      return to_cells_of<std::uint32_t>(numbers, divisor);
    default:
      return to_cells_of<std::uint64_t>(numbers, divisor);
  }
}

Decimal decimal_of(Wide units, int scale) {
  const std::optional<Decimal> number = DecimalParts{units, scale}.to_decimal();
  if (!number) leave_to_general_reader();
  return *number;
}

/// The integers count units of 10^-`scale`.
std::optional<Conversion> convert_scaled(const Integers& units, int scale, const ValueType& type) {
  constexpr int kMostScaleOfAWord = 18;
  if (scale < 0 || scale > Decimal::kMaxDigits) return std::nullopt;
  if (type.kind == Kind::kDecimal) {
    const std::size_t width = units.big_endian_width();
    if (width <= sizeof(std::int64_t))
      return units.to([scale](std::int64_t count) { return decimal_of(count, scale); });
    return each_value(
        width, [width, scale](std::string_view bytes) { return decimal_of(load_big_endian(bytes, width), scale); });
  }
  if (scale > kMostScaleOfAWord) return std::nullopt;
  const auto divisor = static_cast<std::int64_t>(DecimalParts::power_of_ten(scale));
  if (type.kind == Kind::kSigned || type.kind == Kind::kUnsigned) return to_integers(units, divisor, type);
  if (type.kind != Kind::kFloat) return std::nullopt;
  // Both are exact as doubles, so their quotient is the nearest there is.
  const Integers exact = units.within(1 - kExactInDouble, kExactInDouble - 1);
  const auto quotient = [by = static_cast<double>(divisor)](std::int64_t count) {
    return static_cast<double>(count) / by;
  };
  if (type.size == sizeof(double)) return exact.to(quotient);
  return exact.to([quotient](std::int64_t count) { return static_cast<float>(quotient(count)); });
}

std::optional<Conversion> multiplied(const Integers& counts, std::int64_t factor) {
  const std::int64_t most = std::numeric_limits<std::int64_t>::max() / factor;
  return counts.within(-most, most).to([factor](std::int64_t count) { return count * factor; });
}

/// The integers count ticks since the epoch, in UTC.
std::optional<Conversion> convert_instants(const Integers& all, std::chrono::nanoseconds stored_tick,
                                           const ValueType& type) {
  if (type.kind != Kind::kTime && type.kind != Kind::kDate) return std::nullopt;
  const std::int64_t from = stored_tick.count();
  const std::int64_t to = type.tick.count();
  // The extremes of a word stand for infinity.
  constexpr std::int64_t kMostFinite = std::numeric_limits<std::int64_t>::max() - 1;
  const auto ticks_to = [from](std::chrono::sys_days day) {
    return Wide{day.time_since_epoch().count()} * kOneDay.count() / from;
  };
  const Integers counts =
      all.within(-kMostFinite, kMostFinite).within(ticks_to(kFirstDay), ticks_to(kLastDay + std::chrono::days(1)) - 1);
  if (from % to == 0) return multiplied(counts, from / to);
  if (to % from != 0) return std::nullopt;
  return counts.to(
      [divisor = to / from](std::int64_t count) { return (count / divisor) - (count % divisor < 0 ? 1 : 0); });
}

std::optional<Conversion> convert_durations(const Integers& counts, std::chrono::nanoseconds stored_tick,
                                            const ValueType& type) {
  if (type.kind != Kind::kDuration) return std::nullopt;
  const std::int64_t from = stored_tick.count();
  const std::int64_t to = type.tick.count();
  if (from % to == 0) return multiplied(counts, from / to);
  if (to % from != 0) return std::nullopt;
  return to_cells_of<std::uint64_t>(counts, to / from);
}

template <class Column>
std::optional<Conversion> convert_integers(const parquet::ColumnDescriptor& stored, const Field& field,
                                           const ValueType& type) {
  const std::size_t stored_size = stored.physical_type() == parquet::Type::INT64 ? 8 : 4;
  const Kind kind = std::is_signed_v<Column> ? Kind::kSigned : Kind::kUnsigned;
  if (type.kind == kind && type.size == sizeof(Column) && type.size == stored_size)
    return Conversion{.stored_size = stored_size, .cell_size = stored_size};
  const Integers numbers = Integers{&stored, std::is_unsigned_v<Column>}.within_type<Column>();
  if (type.kind == Kind::kDuration) return convert_durations(numbers, type.tick, type);
  if (field.epoch_unit.count() > 0) return convert_instants(numbers, field.epoch_unit, type);
  return convert_scaled(numbers, 0, type);
}

template <class Column>
std::optional<Conversion> convert_floats(const ValueType& type) {
  if (type.kind != Kind::kFloat) return std::nullopt;
  if (type.size == sizeof(Column)) return Conversion{.stored_size = type.size, .cell_size = type.size};
  if (type.size == sizeof(double))
    return each_value(sizeof(float), [](std::string_view bytes) { return double{load_plain<float>(bytes)}; });
  return each_value(sizeof(double), [](std::string_view bytes) {
    const auto number = load_plain<double>(bytes);
    if (std::isfinite(number) && std::abs(number) > std::numeric_limits<float>::max()) leave_to_general_reader();
    return static_cast<float>(number);
  });
}

std::optional<Conversion> convert_texts(const parquet::ColumnDescriptor& stored, const ValueType& type) {
  if (stored.physical_type() != parquet::Type::BYTE_ARRAY) return std::nullopt;
  if (type.kind != Kind::kText && type.kind != Kind::kBytes) return std::nullopt;
  return Conversion{.must_be_utf8 = type.kind == Kind::kText};
}

}  // namespace

std::optional<Conversion> find_conversion(const parquet::ColumnDescriptor& stored, const arrow::DataType& column,
                                          const Field& field) {
  const ValueType& type = without_optional(field.type());
  const Integers integers{&stored};
  switch (column.id()) {
    case arrow::Type::BOOL:
      if (type.kind != Kind::kBool) return std::nullopt;
      return each_value(1, [](std::string_view bytes) { return bytes.front() != 0; });
    case arrow::Type::INT8:
      return convert_integers<std::int8_t>(stored, field, type);
    case arrow::Type::INT16:
      return convert_integers<std::int16_t>(stored, field, type);
    case arrow::Type::INT32:
      return convert_integers<std::int32_t>(stored, field, type);
    case arrow::Type::INT64:
      return convert_integers<std::int64_t>(stored, field, type);
    case arrow::Type::UINT8:
      return convert_integers<std::uint8_t>(stored, field, type);
    case arrow::Type::UINT16:
      return convert_integers<std::uint16_t>(stored, field, type);
    case arrow::Type::UINT32:
      return convert_integers<std::uint32_t>(stored, field, type);
    case arrow::Type::UINT64:
      return convert_integers<std::uint64_t>(stored, field, type);
    case arrow::Type::FLOAT:
      return convert_floats<float>(type);
    case arrow::Type::DOUBLE:
      return convert_floats<double>(type);
    case arrow::Type::DECIMAL128:
      return convert_scaled(integers, static_cast<const arrow::DecimalType&>(column).scale(), type);
    case arrow::Type::DATE32:
      return convert_instants(integers, kOneDay, type);
    case arrow::Type::TIMESTAMP: {
      const auto& timestamp = static_cast<const arrow::TimestampType&>(column);
      if (type.kind == Kind::kDate && !is_utc(timestamp.timezone())) return std::nullopt;
      return convert_instants(integers, tick_of(timestamp.unit()), type);
    }
    case arrow::Type::TIME32:
    case arrow::Type::TIME64:
      return convert_durations(integers, tick_of(static_cast<const arrow::TimeType&>(column).unit()), type);
    case arrow::Type::DURATION:
      return convert_durations(integers, tick_of(static_cast<const arrow::DurationType&>(column).unit()), type);
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
    case arrow::Type::LARGE_STRING:
    case arrow::Type::LARGE_BINARY:
    case arrow::Type::STRING_VIEW:
    case arrow::Type::BINARY_VIEW:
      return convert_texts(stored, type);
    case arrow::Type::DICTIONARY:
      return find_conversion(stored, *static_cast<const arrow::DictionaryType&>(column).value_type(), field);
    default:
      return std::nullopt;
  }
}

void leave_to_general_reader() { throw BadValue("it cannot be read column by column"); }

}  // namespace millrace::formats

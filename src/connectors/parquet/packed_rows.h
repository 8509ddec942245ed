#pragma once

#include <arrow/array/builder_base.h>
#include <arrow/type.h>

#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>

#include "connectors/formats/row_layout.h"

// On its way to a file, a row is packed into about as many bytes as Parquet's plain encoding would take. Checkpoints
// hold these: scalars as they are in memory, with 4 bytes of size before text; a decimal as 16 bytes of units; a byte
// before an optional's value, and before each item and the end of a list or a map.
namespace millrace::formats {

/// Throws `std::invalid_argument` for a type that Parquet cannot hold.
std::shared_ptr<arrow::Schema> arrow_schema(const Layout& row);

/// The nanoseconds in the unit of the column that a time or a duration goes to.
std::int64_t column_tick(const Layout& type);

/// Converts to a column's unit, rounding toward the past. The result fits, since `pack` has checked it.
inline std::int64_t in_unit(std::int64_t ticks, std::int64_t tick, std::int64_t unit) {
  if (tick == unit) return ticks;
  const Wide nanoseconds = Wide{ticks} * tick;
  return static_cast<std::int64_t>((nanoseconds - (nanoseconds < 0 ? unit - 1 : 0)) / unit);
}

struct NanosecondRange {
  bool contains(Wide nanoseconds) const { return nanoseconds >= least && nanoseconds <= most; }

  Wide least;
  Wide most;
};

/// The times, dates or durations that the field's column can hold.
NanosecondRange nanoseconds_that_fit(const Field& field, const ValueType& type);

/// Appends a value of `field`. Throws `BadValue` for one that Parquet cannot hold.
void pack(const Field& field, const ValueType& type, const void* value, std::string& out);

/// Takes one value off the front of `packed`.
void unpack(std::string_view& packed, const Layout& type, arrow::ArrayBuilder& builder);

/// Only a row that was stored without its layout can fail to fit the one that it is read by.
[[noreturn]] void throw_unlike_row();

// Each of these takes from the front of `packed` too, and returns what it took.
std::string_view take_value(std::string_view& packed, const Layout& type);

inline std::string_view take_bytes(std::string_view& packed, std::size_t size) {
  if (size > packed.size()) throw_unlike_row();
  const std::string_view taken(packed.data(), size);
  packed.remove_prefix(size);
  return taken;
}

template <class T>
T take(std::string_view& packed) {
  T value{};
  std::memcpy(&value, take_bytes(packed, sizeof value).data(), sizeof value);
  return value;
}

/// Throws if anything is left of a row.
inline void require_end(std::string_view packed) {
  if (!packed.empty()) throw_unlike_row();
}

}  // namespace millrace::formats

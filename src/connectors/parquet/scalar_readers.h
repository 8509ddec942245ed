#pragma once

#include <arrow/type_fwd.h>

#include <chrono>
#include <string_view>

#include "connectors/parquet/column_readers.h"

// Columns into fields that have no parts. Each reader is only for rows that are not null.
namespace millrace::formats {

inline constexpr std::chrono::nanoseconds kOneDay = std::chrono::days(1);
inline constexpr std::chrono::sys_days kFirstDay = std::chrono::year(1) / 1 / 1;
inline constexpr std::chrono::sys_days kLastDay = std::chrono::year(9999) / 12 / 31;

/// A double holds every integer that is smaller in size than this.
inline constexpr Wide kExactInDouble = Wide{1} << 53U;

std::chrono::nanoseconds tick_of(arrow::TimeUnit::type unit);

/// Whether a column's zone is plainly UTC, as it is taken to be if it has no name.
bool is_utc(std::string_view zone);

/// Reads any column that is not nested. Throws `BadValue` if none of its values could fit the type.
ColumnReader read_scalars(const arrow::Array& array, const Field& field, const ValueType& type,
                          const Conventions& conventions);

/// Does likewise for a column of dates, timestamps, times of day or durations.
ColumnReader read_times(const arrow::Array& array, const ValueType& type);

/// Does likewise for a column of Parquet's INTERVAL, which Arrow gives as 12 bytes.
ColumnReader read_intervals(const arrow::Array& array, const ValueType& type);

[[noreturn]] void refuse_column(const arrow::Array& array, std::string_view advice = "");

}  // namespace millrace::formats

#pragma once

#include <string_view>

#include "connectors/parquet/column_readers.h"

// Columns into fields that have no parts. Each reader is only for rows that are not null.
namespace millrace::formats {

/// Reads any column that is not nested. Throws `BadValue` if none of its values could fit the type.
ColumnReader read_scalars(const arrow::Array& array, const Field& field, const ValueType& type,
                          const Conventions& conventions);

/// Does likewise for a column of dates, timestamps, times of day or durations.
ColumnReader read_times(const arrow::Array& array, const ValueType& type);

/// Does likewise for a column of Parquet's INTERVAL, which Arrow gives as 12 bytes.
ColumnReader read_intervals(const arrow::Array& array, const ValueType& type);

[[noreturn]] void refuse_column(const arrow::Array& array, std::string_view advice = "");

}  // namespace millrace::formats

#pragma once

#include <string>
#include <utility>

#include "millrace/formats/make_row.h"
#include "millrace/formats/read_rows.h"

namespace millrace {

/// These options apply to dates and numbers that a file stores as strings. While one is unknown, a value that depends
/// on it is a bad row.
struct ParquetReadOptions {
  DateOrder date_order = DateOrder::kUnknown;
  DecimalMark decimal_mark = DecimalMark::kUnknown;
};

namespace detail {

RowFormat parquet_format(const ValueType& row, const ParquetReadOptions& options = {});

/// Makes the sink write Parquet from packed rows. Each throws `std::invalid_argument`.
void write_as_parquet(const ValueType& row, MakeRow make_row, FileSink& sink);
void pack_row(const ValueType& row, const void* value, std::string& out);

struct ParquetRows {
  template <class T>
  static auto encoder(FileSink& sink) {
    write_as_parquet(row_type<T>(), make_row<T>, sink);
    return [](const T& row, std::string& record) { pack_row(row_type<T>(), &row, record); };
  }
};

}  // namespace detail

class ParquetIO {
 public:
  /// Reads only the columns that `T` has. One that a file lacks may be in its path, as a folder `NAME=VALUE`.
  template <class T>
  static ReadRows<T> read(std::string pattern, const ParquetReadOptions& options = {},
                          SourceLine line = SourceLine::current()) {
    return {{"ReadParquet", line},
            detail::parquet_format(detail::row_type<T>(), options),
            FileIO::match(std::move(pattern), line)};
  }

  template <class T>
  static ReadRows<T> read_files(const ParquetReadOptions& options = {}, SourceLine line = SourceLine::current()) {
    return {{"ReadParquet", line}, detail::parquet_format(detail::row_type<T>(), options), std::nullopt};
  }

  static FileWrite<detail::ParquetRows> write(std::string prefix, SourceLine line = SourceLine::current()) {
    return {{"WriteParquet", line}, {std::move(prefix), ".parquet"}};
  }
};

}  // namespace millrace

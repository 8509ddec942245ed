#pragma once

#include <optional>
#include <string>
#include <utility>

#include "millrace/formats/make_row.h"
#include "millrace/formats/read_rows.h"

namespace millrace {

/// What is left unknown is found from each file.
struct CsvReadOptions {
  std::optional<char> delimiter{};
  DateOrder date_order = DateOrder::kUnknown;
  DecimalMark decimal_mark = DecimalMark::kUnknown;
  bool has_header = true;  ///< Otherwise the columns are the fields, in order.

  /// Adds `--date_order` and `--decimal_mark`, which messages about an ambiguous file name.
  void declare(Flags& flags);
};

struct CsvWriteOptions {
  char delimiter = ',';
  bool has_header = true;

  /// Puts an apostrophe before text that a spreadsheet would run as a formula. `CsvIO` takes it off again.
  bool guards_formulas = true;
};

namespace detail {

RowFormat csv_format(const ValueType& row, const CsvReadOptions& options);

/// Throws `std::invalid_argument` for a row that is not flat.
std::string csv_header(const ValueType& row, const CsvWriteOptions& options);
void write_csv_row(const ValueType& row, const void* value, const CsvWriteOptions& options, std::string& out);

/// Lets the sink match the rows that wait in a checkpoint to the struct's fields by name.
void describe_csv_rows(const ValueType& row, const CsvWriteOptions& options, MakeRow make_row, FileSink& sink);

struct CsvRows {
  template <class T>
  auto encoder(FileSink& sink) const {
    const std::string header = csv_header(row_type<T>(), options);
    if (options.has_header && !sink.header) sink.header = header;
    describe_csv_rows(row_type<T>(), options, make_row<T>, sink);
    return
        [chosen = options](const T& row, std::string& record) { write_csv_row(row_type<T>(), &row, chosen, record); };
  }

  CsvWriteOptions options;
};

}  // namespace detail

class CsvIO {
 public:
  template <class T>
  static ReadRows<T> read(std::string pattern, const CsvReadOptions& options = {},
                          SourceLine line = SourceLine::current()) {
    return {
        {"ReadCsv", line}, detail::csv_format(detail::row_type<T>(), options), FileIO::match(std::move(pattern), line)};
  }

  template <class T>
  static ReadRows<T> read_files(const CsvReadOptions& options = {}, SourceLine line = SourceLine::current()) {
    return {{"ReadCsv", line}, detail::csv_format(detail::row_type<T>(), options), std::nullopt};
  }

  static FileWrite<detail::CsvRows> write(std::string prefix, const CsvWriteOptions& options = {},
                                          SourceLine line = SourceLine::current()) {
    return {{"WriteCsv", line}, {std::move(prefix), ".csv"}, {options}};
  }
};

template <>
struct FlagText<DecimalMark> {
  static DecimalMark parse(std::string_view text);
  static std::string format(DecimalMark mark);
};

}  // namespace millrace

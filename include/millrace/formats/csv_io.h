#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "millrace/formats/make_row.h"
#include "millrace/formats/read_rows.h"
#include "millrace/io/encoding.h"

namespace millrace {

/// A `char` with a role in CSV. As a flag it is the character, or `tab`, `backslash` or `none`.
class CsvCharacter {
 public:
  static constexpr char kNone = '\0';

  // NOLINTBEGIN(google-explicit-constructor): it stands in for a char.
  constexpr CsvCharacter(char value) : value_(value) {}
  constexpr operator char() const { return value_; }
  // NOLINTEND(google-explicit-constructor)

 private:
  char value_;
};

/// Whatever these options leave unknown is found from each file.
struct CsvReadOptions {
  std::optional<CsvCharacter> delimiter{};
  DateOrder date_order = DateOrder::kUnknown;
  DecimalMark decimal_mark = DecimalMark::kUnknown;
  bool has_header = true;        ///< Otherwise the columns are the fields, in order.
  std::string encoding = kUtf8;  ///< It may be any encoding that iconv knows.

  /// If it is not set, it is `"`, and a value in quotes is refused if its lines are plainly rows of their own.
  std::optional<CsvCharacter> quote{};

  /// Makes a quote, a delimiter, a line ending or itself part of a value. If it is not set, a backslash does so within
  /// quotes, in a file whose first rows are well-formed only that way.
  std::optional<CsvCharacter> escape{};

  /// How many lines are above the header, or above the rows if there is none.
  std::optional<std::size_t> skip_lines{};

  /// Accepts a row that lacks its last values, and ignores empty values beyond the last column.
  bool allows_ragged_rows = false;

  /// Takes off the apostrophe that `CsvWriteOptions::guards_formulas` adds.
  bool strips_formula_guards = false;

  /// Adds a flag for each option that a message about a file may advise, unless the program has one of that name.
  void declare(Flags& flags);
};

/// The settings of `CsvIO::write`.
struct CsvWriteOptions {
  char delimiter = ',';
  bool has_header = true;

  /// Puts an apostrophe before text that a spreadsheet would run as a formula. Other readers keep it as data.
  bool guards_formulas = true;
};

namespace detail {

RowFormat csv_format(const ValueType& row, const CsvReadOptions& options);

/// Throws `std::invalid_argument` for a row that is not flat.
std::string csv_header(const ValueType& row, const CsvWriteOptions& options);
void write_csv_row(const ValueType& row, const void* value, const CsvWriteOptions& options, std::string& out);

/// Returns a function that writes as `write_csv_row` does, by a plan that makes usual rows quick.
std::function<void(const void* value, std::string& out)> plan_csv_rows(const ValueType& row,
                                                                       const CsvWriteOptions& options);

/// Lets the sink match the rows that wait in a checkpoint to the struct's fields by name.
void describe_csv_rows(const ValueType& row, const CsvWriteOptions& options, MakeRow make_row, FileSink& sink);

struct CsvRows {
  template <class T>
  auto encoder(FileSink& sink) const {
    const std::string header = csv_header(row_type<T>(), options);
    if (options.has_header && !sink.header) sink.header = header;
    describe_csv_rows(row_type<T>(), options, make_row<T>, sink);
    return [write = plan_csv_rows(row_type<T>(), options)](const T& row, std::string& record) { write(&row, record); };
  }

  CsvWriteOptions options;
};

}  // namespace detail

/// Reads and writes CSV, whose columns go with a struct's fields by name.
class CsvIO {
 public:
  /// Emits a `T` for each row of the files that `pattern` matches.
  template <class T>
  static ReadRows<T> read(std::string pattern, const CsvReadOptions& options = {},
                          SourceLine line = SourceLine::current()) {
    return {
        {"ReadCsv", line}, detail::csv_format(detail::row_type<T>(), options), FileIO::match(std::move(pattern), line)};
  }

  /// Reads each file of a collection of `FileInfo`, as `read` does.
  template <class T>
  static ReadRows<T> read_files(const CsvReadOptions& options = {}, SourceLine line = SourceLine::current()) {
    return {{"ReadCsv", line}, detail::csv_format(detail::row_type<T>(), options), std::nullopt};
  }

  /// Writes a row for each struct. It has the settings of `FileWrite`.
  static FileWrite<detail::CsvRows> write(std::string prefix, const CsvWriteOptions& options = {},
                                          SourceLine line = SourceLine::current()) {
    return {{"WriteCsv", line}, {std::move(prefix), ".csv"}, {options}};
  }
};

/// Lets an option be a `CsvCharacter`.
template <>
struct FlagText<CsvCharacter> {
  static CsvCharacter parse(std::string_view text);
  static std::string format(CsvCharacter character);
};

}  // namespace millrace

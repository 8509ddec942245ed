#pragma once

#include <functional>
#include <string>
#include <utility>

#include "millrace/formats/make_row.h"
#include "millrace/formats/read_rows.h"
#include "millrace/formats/row_filter.h"
#include "millrace/formats/value_range.h"

namespace millrace {

/// These options apply to dates and numbers that a file stores as strings. While one is unknown, a value that depends
/// on it is a bad row.
struct ParquetReadOptions {
  DateOrder date_order = DateOrder::kUnknown;
  DecimalMark decimal_mark = DecimalMark::kUnknown;
};

namespace detail {

RowFormat parquet_format(const ValueType& row, const ParquetReadOptions& options = {}, const RowFilter& filter = {});

/// Matches files as a source that the filter is part of. What was skipped for one filter may match another, so a
/// checkpoint must not pass between them.
MatchPattern match_for_filter(std::string pattern, const RowFilter& filter);

using PackRow = std::function<void(const void* row, std::string& out)>;

/// Makes the sink write Parquet from packed rows, and returns what packs them. Both throw `std::invalid_argument`.
PackRow write_as_parquet(const ValueType& row, MakeRow make_row, FileSink& sink);

struct ParquetRows {
  template <class T>
  static auto encoder(FileSink& sink) {
    const PackRow pack = write_as_parquet(row_type<T>(), make_row<T>, sink);
    return [pack](const T& row, std::string& record) { pack(&row, record); };
  }
};

}  // namespace detail

/// Reads the Parquet files that match a pattern.
template <class T>
class ReadParquet : public ReadRows<T> {
 public:
  ReadParquet(const std::string& pattern, const ParquetReadOptions& options, SourceLine line)
      : ReadRows<T>({"ReadParquet", line}, detail::parquet_format(detail::row_type<T>(), options),
                    FileIO::match(pattern, line)),
        pattern_(pattern),
        options_(options) {}

  /// Emits only the rows whose field is in the range, as in `where(&Trip::day, mr::between(first, last))`, and skips
  /// the parts of files that can have none. Every `where` must hold. Call it before any other setting.
  template <class Member, class Bound>
  [[nodiscard]] ReadParquet where(Member T::* field, const ValueRange<Bound>& range) const {
    constexpr bool kIsComparable = detail::ComparableField<typename detail::PresentValue<Member>::Type, Bound>;
    static_assert(kIsComparable,
                  "where: the field must be a number, text, a time or a duration, or an optional of one, and the "
                  "range's bounds must compare with it by <.");
    ReadParquet copy = *this;
    if constexpr (kIsComparable) detail::add_condition(copy.filter_, field, range);
    detail::RowFormat format = detail::parquet_format(detail::row_type<T>(), options_, copy.filter_);
    format.match = detail::match_for_filter(pattern_, copy.filter_);
    copy.set_format(std::move(format));
    return copy;
  }

 private:
  std::string pattern_;
  ParquetReadOptions options_;
  detail::RowFilter filter_;
};

/// Reads and writes Parquet, whose columns go with a struct's fields by name.
class ParquetIO {
 public:
  /// Reads only the columns that `T` has. One that a file lacks may be in its path, as a folder `NAME=VALUE`.
  template <class T>
  static ReadParquet<T> read(const std::string& pattern, const ParquetReadOptions& options = {},
                             SourceLine line = SourceLine::current()) {
    return {pattern, options, line};
  }

  /// Reads each file of a collection of `FileInfo`, as `read` does.
  template <class T>
  static ReadRows<T> read_files(const ParquetReadOptions& options = {}, SourceLine line = SourceLine::current()) {
    return {{"ReadParquet", line}, detail::parquet_format(detail::row_type<T>(), options), std::nullopt};
  }

  /// Writes a row for each struct. It has the settings of `FileWrite`.
  static FileWrite<detail::ParquetRows> write(std::string prefix, SourceLine line = SourceLine::current()) {
    return {{"WriteParquet", line}, {std::move(prefix), ".parquet"}};
  }
};

}  // namespace millrace

#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

#include "connectors/formats/csv_index.h"
#include "connectors/formats/csv_row_checks.h"
#include "connectors/formats/folder_columns.h"
#include "connectors/formats/plain_values.h"

namespace millrace::formats {

/// Fills structs from the rows of one file. Plain rows are filled many at a time, column by column. Any other row,
/// which includes every bad one, is read by itself.
class CsvTable {
 public:
  /// The options must outlive it. Throws `std::runtime_error` if the file lacks a column.
  CsvTable(const ValueType& row, const detail::FilePiece& piece, const CsvReadOptions& options);

  /// The text must end in a line ending, and be followed by padding of spaces.
  void start(std::string_view text);

  /// Fills the first slots from the plain rows that come next, if any do, and returns how many. A row's mark is its
  /// offset in the text.
  std::size_t read_plain_rows(const detail::RowSlots& slots);

  /// Returns false at the end of the text. Throws `BadValue` for a bad row, after which it can go on.
  bool read_row(void* row);

  /// The row that `read_row` last read.
  std::string_view row_text() const { return scanner_.row(); }

 private:
  // Each of these works on so many of the indexed rows, and returns how many come before the first that it refuses.
  std::size_t count_data_rows(std::size_t rows);
  std::size_t fill_column(const BoundColumn& column, const PlainReader& reader, const detail::RowSlots& slots,
                          std::size_t rows) const;
  std::size_t fill_from_folders(const detail::RowSlots& slots, std::size_t rows) const;

  bool can_read_plainly(const BoundColumn& column) const;
  bool try_fill(const Cell& cell, const BoundColumn& column, void* value) const;
  void fill(void* row) const;
  void fill(const Cell& cell, const BoundColumn& column, void* value) const;
  bool is_null(const Cell& cell, std::string_view text, const BoundColumn& column) const;

  const CsvReadOptions& options_;
  CsvLayout layout_;
  std::vector<BoundColumn> columns_;
  std::vector<FolderColumn> folders_;
  CsvRowChecks checks_;
  CsvScanner scanner_;
  std::string_view text_;
  bool is_utf8_ = false;

  std::unique_ptr<CsvIndex> index_;   ///< It is null if no row of the file is plain.
  std::vector<PlainReader> readers_;  ///< There is one for each of the columns.
  std::vector<Cell> cells_;
  bool sets_every_field_ = true;

  /// How many rows to index next. It follows how many were of use, so that frequent bad rows waste little.
  std::size_t rows_to_index_ = SIZE_MAX;
};

}  // namespace millrace::formats

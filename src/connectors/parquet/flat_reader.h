#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "connectors/parquet/column_cursor.h"
#include "connectors/parquet/field_sources.h"
#include "millrace/formats/read_rows.h"

namespace millrace::formats {

/// Reads some rows of a row group into structs whose fields are all scalars, one column after another.
///
/// It takes only what is usual, and reports nothing: it throws for a bad or huge value as it does for a damaged page.
/// The general reader then goes on from `next_row`, so errors and limits are the same for every struct.
class FlatReader {
 public:
  /// `are_flat` must hold for the sources, and `wanted` be in order. The references must outlive it.
  FlatReader(ParquetFile& file, const std::vector<FieldSource>& sources, int group, std::vector<RowRange> wanted,
             ColumnScratch& scratch);
  FlatReader(const FlatReader&) = delete;
  FlatReader& operator=(const FlatReader&) = delete;
  ~FlatReader();

  bool is_done() const { return range_ == wanted_.size(); }

  /// The next wanted row of the group. The reader must not be done.
  std::int64_t next_row() const { return wanted_[range_].begin; }

  /// Fills one or more slots with rows that follow each other from `next_row` on, and returns their count.
  std::size_t read(const detail::RowSlots& slots);

 private:
  struct Column {
    const FieldSource* source;
    std::unique_ptr<ColumnCursor> cursor{};
  };

  /// Moves each column to the next row, and returns how many rows to read at once.
  std::size_t seek_columns(std::size_t most);

  ParquetFile& file_;
  const std::vector<FieldSource>& sources_;
  ColumnScratch& scratch_;
  std::vector<Column> columns_;
  bool keeps_initial_values_ = false;  // Some field may be left as the struct starts it.
  std::vector<RowRange> wanted_;
  std::size_t range_ = 0;  // The rows of earlier ranges have been read, and so have those before this one's `begin`.
};

}  // namespace millrace::formats

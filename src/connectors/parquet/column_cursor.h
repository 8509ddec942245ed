#pragma once

#include <cstddef>
#include <cstdint>

#include "connectors/parquet/chunk_pages.h"
#include "connectors/parquet/value_decoder.h"

namespace millrace::formats {

/// A place among the rows of one column chunk that is not nested. It only moves forward.
class ColumnCursor {
 public:
  /// The file and the conversion must outlive it.
  ColumnCursor(ParquetFile& file, int group, int column, ChunkPart part, const Conversion& conversion);

  /// Moves to a row, and returns how many its page has from there on.
  std::size_t seek(std::int64_t row, ColumnScratch& scratch);

  /// Reads rows of the present page. The values are valid until the cursor or the scratch is used again.
  ColumnValues read(std::size_t count, ColumnScratch& scratch);

  const ValueDecoder& values() const { return values_; }

 private:
  void start_page(const parquet::DataPage& page);
  ColumnValues read_levels(std::size_t count, ColumnScratch& scratch);

  ChunkPages pages_;
  bool is_nullable_;
  HybridDecoder levels_;
  ValueDecoder values_;
  RowRange rest_of_page_;
};

}  // namespace millrace::formats

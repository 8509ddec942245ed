#pragma once

#include <arrow/io/interfaces.h>
#include <parquet/column_reader.h>
#include <parquet/statistics.h>

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "connectors/parquet/page_stream.h"
#include "connectors/parquet/parquet_file.h"

// These find and read the pages of a column that is not nested, and so has one value or null for each row.
namespace millrace::formats {

/// Rows of a row group, from `begin` up to but not including `end`.
struct RowRange {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

/// The part of a column chunk that is to be read.
struct ChunkPart {
  std::vector<arrow::io::ReadRange> bytes{};
  std::vector<RowRange> pages{};  ///< The rows of its data pages. It is empty if the part is the whole chunk.
};

/// Leaves out the pages that hold no wanted row, if the chunk has an offset index. The rows must be in order.
ChunkPart find_chunk_part(ParquetFile& file, int group, int column, std::span<const RowRange> wanted);

struct PageSummary {
  RowRange rows;
  parquet::EncodedStatistics statistics;
};

/// Reads the chunk's page index or, in a local file that has none, its pages' headers. Returns nothing otherwise.
std::vector<PageSummary> summarize_pages(ParquetFile& file, int group, int column);

/// Gives the pages of a chunk's part in turn. Arrow parses their headers, checks their sums and inflates them.
class ChunkPages {
 public:
  ChunkPages(ParquetFile& file, int group, int column, ChunkPart part);
  ChunkPages(const ChunkPages&) = delete;
  ChunkPages& operator=(const ChunkPages&) = delete;
  ~ChunkPages() = default;

  /// Returns the dictionary if that comes next, or else the first page that goes beyond `row`, or null at the end. A
  /// page is valid until the next call. Those that are passed over are added to `skipped`, if it is given.
  const parquet::Page* next(std::int64_t row, std::vector<PageSummary>* skipped = nullptr);

  /// The rows of the latest data page.
  RowRange rows() const { return rows_; }

 private:
  bool skips(const parquet::DataPageStats& page);

  std::vector<RowRange> indexed_pages_;
  bool is_remote_;
  std::shared_ptr<PageStream> stream_;
  std::unique_ptr<parquet::PageReader> reader_;
  std::shared_ptr<parquet::Page> page_;
  std::size_t data_pages_seen_ = 0;
  RowRange rows_;

  // These are the arguments of the call of `next` that is under way.
  std::int64_t wanted_row_ = 0;
  std::vector<PageSummary>* skipped_ = nullptr;
};

}  // namespace millrace::formats

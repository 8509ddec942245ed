#pragma once

#include <arrow/util/compression.h>
#include <parquet/column_page.h>
#include <parquet/statistics.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "connectors/formats/row_layout.h"

namespace millrace::formats {

/// A column chunk that is ready to be written. Its data pages are compressed, and its dictionary is not.
struct EncodedChunk {
  std::optional<parquet::DictionaryPage> dictionary{};
  std::vector<parquet::DataPageV1> pages{};
  parquet::EncodedStatistics statistics{};
};

/// What the columns of a file take turns with as they encode their pages.
struct PageWorkspace {
  std::unique_ptr<arrow::util::Codec> codec;
  std::size_t dictionary_memory = 0;  ///< What each column may keep for its dictionary.
  std::vector<Wide> values{};         ///< It is room for values of any type.
  std::vector<std::uint32_t> numbers{};
  Encoder page{};
  std::vector<std::uint8_t> compressed{};
};

/// Makes the pages of one column that is not nested. They wait in memory, since the dictionary goes before them.
class ColumnEncoder {
 public:
  /// `field` must be a scalar, or an optional of one.
  static std::unique_ptr<ColumnEncoder> of(const Layout& field);

  virtual ~ColumnEncoder() = default;

  /// Makes a page of one value from the front of each packed row. `kBytesAfterText` bytes after a row must be readable.
  virtual void add_page(std::span<std::string_view> rows, bool ends_chunk, PageWorkspace& workspace) = 0;

  /// Returns the chunk, and starts another.
  virtual EncodedChunk finish_chunk() = 0;
};

}  // namespace millrace::formats

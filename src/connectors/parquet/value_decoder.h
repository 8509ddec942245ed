#pragma once

#include <arrow/buffer.h>
#include <parquet/column_page.h>
#include <parquet/encoding.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "connectors/parquet/column_values.h"
#include "connectors/parquet/conversions.h"
#include "connectors/parquet/hybrid_decoder.h"

namespace millrace::formats {

/// Room for a `ColumnValues` to point into. Columns take turns with it, so it stays in the processor's cache.
struct ColumnScratch {
  std::array<std::uint32_t, kRowsAtOnce> present;
  std::array<std::uint32_t, kRowsAtOnce> absent;
  std::array<std::uint32_t, kRowsAtOnce> numbers;
  std::array<std::string_view, kRowsAtOnce> texts;
  alignas(Decimal) std::array<std::byte, kRowsAtOnce * sizeof(std::int64_t)> stored;
  alignas(Decimal) std::array<std::byte, kRowsAtOnce * kLargestCell> cells;
};

/// Turns the values in a column chunk's pages into cells. It knows nothing of rows or nulls.
///
/// A dictionary is converted once, and its pages then cost only their indexes. Plain values are read where they lie.
/// Arrow decodes the other encodings. Each function throws for a page that is not as it should be.
class ValueDecoder {
 public:
  /// The arguments must outlive it.
  ValueDecoder(const parquet::ColumnDescriptor& column, const Conversion& conversion, arrow::MemoryPool* pool)
      : column_(column), conversion_(conversion), pool_(pool) {}

  void read_dictionary(const parquet::DictionaryPage& page);

  /// `bytes` is what follows the page's levels, and must stay valid while the page is read.
  void start_page(const parquet::DataPage& page, std::string_view bytes);

  /// Points `values` at a cell for each of its rows that are present.
  void read(ColumnValues& values, ColumnScratch& scratch);

  /// No text in the present page is longer than this.
  std::size_t longest_text() const { return longest_text_; }

  /// What a row of the present page may be expected to take for text.
  std::size_t usual_text() const { return usual_text_; }

 private:
  void read_indexes(std::span<std::uint32_t> indexes);
  std::string_view read_stored(std::size_t count, ColumnScratch& scratch);
  void read_texts(std::span<std::string_view> texts, ColumnScratch& scratch);
  void check_texts(std::span<const std::string_view> texts) const;

  template <class Type>
  void decode_by_arrow(std::size_t count, void* values);

  const parquet::ColumnDescriptor& column_;
  const Conversion& conversion_;
  arrow::MemoryPool* pool_;

  std::unique_ptr<arrow::Buffer> dictionary_;       // Its cells.
  std::unique_ptr<arrow::Buffer> dictionary_text_;  // What they point into, if they are text.
  std::size_t dictionary_size_ = 0;
  std::size_t longest_in_dictionary_ = 0;

  // These describe the present page.
  bool has_indexes_ = false;
  HybridDecoder indexes_;
  std::string_view bytes_;                           // Plain values are taken off its front.
  std::unique_ptr<parquet::Decoder> arrow_decoder_;  // It is null for indexes and plain values.
  std::size_t longest_text_ = 0;
  std::size_t usual_text_ = 0;
};

/// Takes 4 bytes of length, least significant first, and then that many bytes.
inline std::string_view get_with_length(Decoder& in) {
  std::uint32_t size = 0;
  std::memcpy(&size, in.get_raw(sizeof size).data(), sizeof size);
  return in.get_raw(size);
}

inline std::string_view bytes_of(const parquet::Page& page) { return std::string_view(*page.buffer()); }

}  // namespace millrace::formats

#include "connectors/parquet/column_cursor.h"

#include <algorithm>
#include <utility>

namespace millrace::formats {

ColumnCursor::ColumnCursor(ParquetFile& file, int group, int column, ChunkPart part, const Conversion& conversion)
    : pages_(file, group, column, std::move(part)),
      is_nullable_(file.metadata()->schema()->Column(column)->max_definition_level() > 0),
      values_(*file.metadata()->schema()->Column(column), conversion, file.properties().memory_pool()) {}

std::size_t ColumnCursor::seek(std::int64_t row, ColumnScratch& scratch) {
  while (row >= rest_of_page_.end) {
    const parquet::Page* const page = pages_.next(row);
    if (page == nullptr) leave_to_general_reader();
    if (page->type() == parquet::PageType::DICTIONARY_PAGE) {
      values_.read_dictionary(static_cast<const parquet::DictionaryPage&>(*page));
    } else {
      start_page(static_cast<const parquet::DataPage&>(*page));
    }
  }
  if (row < rest_of_page_.begin) leave_to_general_reader();
  while (rest_of_page_.begin < row)
    read(std::min(kRowsAtOnce, static_cast<std::size_t>(row - rest_of_page_.begin)), scratch);
  return static_cast<std::size_t>(rest_of_page_.end - row);
}

void ColumnCursor::start_page(const parquet::DataPage& page) {
  Decoder in(bytes_of(page));
  std::string_view levels;
  if (page.type() == parquet::PageType::DATA_PAGE_V2) {
    const auto& second_form = static_cast<const parquet::DataPageV2&>(page);
    in.get_raw(static_cast<std::size_t>(second_form.repetition_levels_byte_length()));
    levels = in.get_raw(static_cast<std::size_t>(second_form.definition_levels_byte_length()));
  } else if (is_nullable_) {
    if (static_cast<const parquet::DataPageV1&>(page).definition_level_encoding() != parquet::Encoding::RLE)
      leave_to_general_reader();
    levels = get_with_length(in);
  }
  levels_ = HybridDecoder(levels, 1);
  values_.start_page(page, in.get_raw(in.remaining()));
  rest_of_page_ = pages_.rows();
}

ColumnValues ColumnCursor::read(std::size_t count, ColumnScratch& scratch) {
  ColumnValues values = read_levels(count, scratch);
  values_.read(values, scratch);
  rest_of_page_.begin += static_cast<std::int64_t>(count);
  return values;
}

ColumnValues ColumnCursor::read_levels(std::size_t count, ColumnScratch& scratch) {
  if (!is_nullable_ || levels_.skip_repeats_of(1, count)) return {.present = std::span(kInOrder).first(count)};
  levels_.read(std::span(scratch.numbers).first(count));
  // Nulls cannot be predicted, so each row is written to both lists, and stays in the one whose count moves on.
  std::uint32_t present = 0;
  std::uint32_t all_levels = 0;
  for (std::uint32_t row = 0; row < count; ++row) {
    const std::uint32_t level = scratch.numbers[row];
    scratch.present[present] = row;
    scratch.absent[row - present] = row;
    present += level & 1U;
    all_levels |= level;
  }
  if (all_levels > 1) leave_to_general_reader();
  return {.present = std::span(scratch.present).first(present),
          .absent = std::span(scratch.absent).first(count - present)};
}

}  // namespace millrace::formats

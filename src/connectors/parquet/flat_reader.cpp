#include "connectors/parquet/flat_reader.h"

#include <algorithm>
#include <utility>

#include "connectors/parquet/column_readers.h"

namespace millrace::formats {
namespace {

/// Rows that are read at once have about this much text at most, unless one alone has more.
constexpr std::size_t kTextAtOnce = KiB(256).bytes;

/// A row that might have more text than this is left to the general reader, which knows the exact limit.
constexpr std::size_t kMostTextInAFlatRow = kLargestParquetRow.bytes / 2;

void fill_with_folder(const FieldSource& source, std::size_t count, const detail::RowSlots& slots) {
  static constexpr std::array<std::uint32_t, kRowsAtOnce> kAllFirst{};
  const std::span<const std::uint32_t> rows = std::span(kInOrder).first(count);
  const std::string_view text = source.folder_value.text;
  ColumnValues values{.indexes = kAllFirst.data(), .end_of_text = text.data() + text.size()};
  if (source.from == FieldSource::From::kNullFolder) {
    values.absent = rows;
  } else if (ScalarValue::is_text(without_optional(source.field->type()))) {
    values.present = rows;
    values.cells = &text;
  } else {
    values.present = rows;
    values.cells = source.folder_value.cell.data();
  }
  source.fill(values, *source.field, slots);
}

}  // namespace

FlatReader::FlatReader(ParquetFile& file, const std::vector<FieldSource>& sources, int group,
                       std::vector<RowRange> wanted, ColumnScratch& scratch)
    : file_(file), sources_(sources), scratch_(scratch), wanted_(std::move(wanted)) {
  if (wanted_.empty()) return;
  for (const FieldSource& source : sources) {
    if (source.from == FieldSource::From::kColumn) columns_.push_back({&source});
    if (source.from == FieldSource::From::kNowhere || source.field->has_default) keeps_initial_values_ = true;
  }
  // A remote file serves a small row group from one buffer, if it is read from front to back.
  std::ranges::sort(columns_, {}, [](const Column& column) { return column.source->column; });
  std::vector<arrow::io::ReadRange> bytes;
  for (auto& [source, cursor] : columns_) {
    ChunkPart part = find_chunk_part(file, group, source->column, wanted_);
    bytes.insert(bytes.end(), part.bytes.begin(), part.bytes.end());
    cursor = std::make_unique<ColumnCursor>(file, group, source->column, std::move(part), source->conversion);
  }
  file.will_read(bytes);
}

FlatReader::~FlatReader() { file_.input().will_read({}); }

std::size_t FlatReader::read(const detail::RowSlots& slots) {
  RowRange& range = wanted_[range_];
  const std::size_t count =
      seek_columns(std::min({slots.marks.size(), kRowsAtOnce, static_cast<std::size_t>(range.end - range.begin)}));
  if (slots.must_reset || keeps_initial_values_) {
    for (std::size_t row = 0; row < count; ++row) slots.reset(slots.at(row));
  }
  for (const auto& [source, cursor] : columns_) source->fill(cursor->read(count, scratch_), *source->field, slots);
  for (const FieldSource& source : sources_) {
    if (source.from == FieldSource::From::kFolder || source.from == FieldSource::From::kNullFolder)
      fill_with_folder(source, count, slots);
  }
  range.begin += static_cast<std::int64_t>(count);
  if (range.begin == range.end) ++range_;
  return count;
}

std::size_t FlatReader::seek_columns(std::size_t most) {
  std::size_t longest_text = 0;
  std::size_t usual_text = 0;
  for (const auto& [source, cursor] : columns_) {
    most = std::min(most, cursor->seek(next_row(), scratch_));
    longest_text += cursor->values().longest_text();
    usual_text += cursor->values().usual_text();
  }
  if (longest_text > kMostTextInAFlatRow) leave_to_general_reader();
  return std::min(most, (kTextAtOnce / (usual_text + 1)) + 1);
}

}  // namespace millrace::formats

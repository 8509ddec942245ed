#include "millrace/postgres/blocks.h"

#include <fmt/format.h>

#include "connectors/postgres/block_writer.h"
#include "connectors/postgres/row_reader.h"

namespace millrace::postgres {

void BlockWriter::set_columns(const std::vector<Column>& columns) {
  columns_.clear();
  for (const Column& column : columns) {
    columns_.put_sized(column.name);
    columns_.put_varint(column.type);
  }
}

void BlockWriter::add_row(const Cells& cells) {
  for (const std::optional<std::string_view>& cell : cells) {
    records_.put_varint(cell ? cell->size() + 1 : 0);
    if (cell) records_.put_raw(*cell);
  }
}

RowBlock BlockWriter::take() {
  RowBlock block{Bytes(columns_.bytes()), Bytes(records_.bytes())};
  records_.clear();
  return block;
}

std::string format_lsn(std::uint64_t lsn) { return fmt::format("{:X}/{:X}", lsn >> 32U, lsn & 0xFFFF'FFFFU); }

void BlockReader::open(const RowBlock& block) {
  block_ = &block;
  rest_ = block.records.text();
  if (rest_.empty() || (reader_ && block.columns == columns_)) return;
  std::vector<Column> columns;
  for (Decoder in(block.columns.text()); in.remaining() > 0;)
    columns.push_back({std::string(in.get_sized()), static_cast<std::uint32_t>(in.get_varint())});
  const std::string moment = block.lsn == 0 ? "" : " as it was at " + format_lsn(block.lsn);
  reader_ = std::make_shared<const RowReader>(*row_, std::move(columns), source_ + moment);
  columns_ = block.columns;
}

bool BlockReader::next() {
  if (rest_.empty()) return false;
  Decoder in(rest_);
  const auto get_row = [&](Cells& cells, bool is_there) {
    cells.assign(is_there ? reader_->columns().size() : 0, std::nullopt);
    for (std::optional<std::string_view>& cell : cells) {
      if (const std::uint64_t size = in.get_varint(); size > 0) cell = in.get_raw(size - 1);
    }
  };
  kind_ = static_cast<ChangeKind>(in.get_byte());
  get_row(before_, kind_ == ChangeKind::kUpdate || kind_ == ChangeKind::kDelete);
  get_row(after_, kind_ != ChangeKind::kDelete && kind_ != ChangeKind::kTruncate);
  rest_.remove_prefix(rest_.size() - in.remaining());
  return true;
}

void BlockReader::read_cells(const Cells& cells, void* row) const { reader_->read(cells, row); }

BadInput BlockReader::describe(const std::invalid_argument& error) const {
  std::string text = reader_->describe(before_.empty() ? after_ : before_);
  if (kind_ == ChangeKind::kUpdate) text += " -> " + reader_->describe(after_);
  const std::string what = kind_ == ChangeKind::kSnapshot ? "the row" : "the change at " + format_lsn(block_->lsn);
  return {.path = source_, .text = text, .cause = fmt::format("in {}, {} {}: {}", source_, what, text, error.what())};
}

}  // namespace millrace::postgres

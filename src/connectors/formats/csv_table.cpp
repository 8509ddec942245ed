#include "connectors/formats/csv_table.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/formats/formula_guard.h"
#include "connectors/formats/text_pieces.h"
#include "millrace/io/encoding.h"

namespace millrace::formats {

CsvTable::CsvTable(const ValueType& row, const detail::FilePiece& piece, const CsvReadOptions& options)
    : options_(options),
      layout_(CsvLayout::from_bytes(piece.layout, options)),
      columns_(bind_columns(row, layout_)),
      folders_(folder_columns(piece.file.path, row)),
      checks_(layout_, columns_, options),
      scanner_("", layout_.dialect) {
  const auto has_column = [this](const Field* field) {
    return std::ranges::find(columns_, field, &BoundColumn::field) != columns_.end();
  };
  std::erase_if(folders_, [&](const FolderColumn& folder) { return has_column(folder.field); });
  // The header was judged before the checkpoint, and the struct may have gained a field since.
  for (const Field& field : row.fields) {
    const bool has_folder = std::ranges::find(folders_, &field, &FolderColumn::field) != folders_.end();
    if (is_required(field) && !has_column(&field) && !has_folder)
      throw std::runtime_error(fmt::format("{} has no column {:?}", piece.file.path, field.name));
    if (field.has_default || (!has_column(&field) && !has_folder)) sets_every_field_ = false;
  }
  const auto is_within_rows = [this](const BoundColumn& column) { return column.index < layout_.usual_width; };
  if (layout_.dialect.escape == CsvDialect::kNone && layout_.usual_width > 0 &&
      std::ranges::all_of(columns_, is_within_rows))
    index_ = std::make_unique<CsvIndex>(layout_.dialect, layout_.usual_width);
  for (const BoundColumn& column : columns_)
    readers_.emplace_back(*column.field, without_optional(*column.type), column.conventions.numbers);
}

void CsvTable::start(std::string_view text) {
  text_ = text;
  is_utf8_ = is_utf8(text);
  scanner_.restart(text);
}

std::size_t CsvTable::read_plain_rows(const detail::RowSlots& slots) {
  if (!index_) return 0;
  const std::size_t indexed = index_->build(scanner_.rest(), std::min(slots.marks.size(), rows_to_index_));
  std::size_t rows = count_data_rows(indexed);
  if (slots.must_reset || !sets_every_field_) {
    for (std::size_t row = 0; row < rows; ++row) slots.reset(slots.at(row));
  }
  for (std::size_t index = 0; index < columns_.size(); ++index)
    rows = fill_column(columns_[index], readers_[index], slots, rows);
  if (!folders_.empty()) rows = fill_from_folders(slots, rows);
  for (std::size_t row = 0; row < rows; ++row) slots.marks[row] = index_->start_of_row(row) - text_.data();
  scanner_.skip_to(index_->start_of_row(rows));
  rows_to_index_ = (2 * rows) + 1;
  return rows;
}

std::size_t CsvTable::count_data_rows(std::size_t rows) {
  const std::optional<std::size_t> probe = checks_.probe();
  const CsvIndex::Column probed = index_->column(probe.value_or(0));
  for (std::size_t row = 0; row < rows; ++row) {
    if (probe && CsvRowChecks::starts_with_digit(probed.at(row))) continue;
    cells_.resize(layout_.usual_width);
    for (std::size_t index = 0; index < cells_.size(); ++index) cells_[index] = index_->column(index).at(row);
    if (!checks_.is_certainly_data(cells_)) return row;
  }
  return rows;
}

bool CsvTable::can_read_plainly(const BoundColumn& column) const {
  // Making room for a value would lose the default, which a null must keep.
  if (column.type->kind == Kind::kOptional && (column.field->has_default || !is_scalar(column.type->element())))
    return false;
  return !column.is_text || (is_utf8_ && !layout_.is_padded && !options_.strips_formula_guards);
}

// A compiler runs out of its allowance for inlining in a large unit, and here a call costs as much as reading the cell.
[[gnu::flatten]] std::size_t CsvTable::fill_column(const BoundColumn& column, const PlainReader& reader,
                                                   const detail::RowSlots& slots, std::size_t rows) const {
  const CsvIndex::Column cells = index_->column(column.index);
  std::byte* const first = slots.first + column.field->offset;
  const std::size_t stride = slots.stride;
  const bool is_plain = can_read_plainly(column);
  const bool may_be_escaped = index_->has_doubled_quotes();
  const auto emplace = column.type->emplace;
  return reader.visit([=, this, &column](const auto& read) {
    for (std::size_t row = 0; row < rows; ++row) {
      const Cell cell = cells.at(row);
      void* const value = first + (row * stride);
      const bool is_escaped = may_be_escaped && cell.text.find(cells.quote) != std::string_view::npos;
      if (is_plain && !is_escaped && !cell.text.empty() && read(cell.text, emplace != nullptr ? emplace(value) : value))
        continue;
      if (!try_fill(index_->column(column.index).at(row), column, value)) return row;
    }
    return rows;
  });
}

[[gnu::noinline]] bool CsvTable::try_fill(const Cell& cell, const BoundColumn& column, void* value) const {
  try {
    fill(cell, column, value);
    return true;
  } catch (const BadValue&) {
    return false;  // Reading the row by itself meets the fault again, and reports it.
  }
}

std::size_t CsvTable::fill_from_folders(const detail::RowSlots& slots, std::size_t rows) const {
  try {
    for (std::size_t row = 0; row < rows; ++row) {
      for (const FolderColumn& folder : folders_) fill_from_folder(folder, options_.date_order, slots.at(row));
    }
    return rows;
  } catch (const BadValue&) {
    return 0;  // A folder's name is as bad for one row as for another.
  }
}

bool CsvTable::read_row(void* row) {
  while (scanner_.next_row()) {
    if (!checks_.admits(scanner_)) continue;
    fill(row);
    return true;
  }
  return false;
}

void CsvTable::fill(void* row) const {
  const std::span<const Cell> cells = scanner_.cells();
  for (const BoundColumn& column : columns_) {
    try {
      if (column.index < cells.size()) {
        fill(cells[column.index], column, member(row, *column.field));
      } else if (column.is_required) {
        throw BadValue::of(scanner_.row(), "ends before this column");
      }
    } catch (const BadValue& error) {
      // A sign such as € in another encoding is the true reason why a number is none.
      const bool has_cell = column.index < cells.size();
      throw(has_cell ? encoding_fault(cells[column.index].text) : std::nullopt)
          .value_or(error)
          .within(checks_.name_of(column.index));
    }
  }
  for (const FolderColumn& folder : folders_) fill_from_folder(folder, options_.date_order, row);
}

bool CsvTable::is_null(const Cell& cell, std::string_view text, const BoundColumn& column) const {
  if (column.is_required) return !column.is_text && text.empty();
  if (!column.is_text) return says_null(text);
  return !cell.is_quoted && (text.empty() || (layout_.dialect.escapes_outside_quotes && text == "\\N"));
}

void CsvTable::fill(const Cell& cell, const BoundColumn& column, void* value) const {
  const ValueType* type = column.type;
  std::string_view text = column.is_text && (cell.is_quoted || !layout_.is_padded) ? cell.text : trimmed(cell.text);
  if (is_null(cell, text, column)) {
    if (!column.field->has_default) set_null(*type, value);
    return;
  }
  for (; type->kind == Kind::kOptional; type = &type->element()) value = type->emplace(value);

  const CsvDialect& dialect = layout_.dialect;
  std::string unescaped;
  if (dialect.escape != CsvDialect::kNone || (cell.is_quoted && text.find(dialect.quote) != std::string_view::npos)) {
    unescaped = Cell{text, cell.is_quoted}.unescaped(dialect);
    text = unescaped;
  }
  if (column.is_text) {
    if (!is_utf8_) require_utf8(text);
    if (cell.has_stray_quote) checks_.require_plain_quotes(cell);
    if (options_.strips_formula_guards && has_formula_guard(text)) text.remove_prefix(1);
  }
  read_scalar(text, column.conventions, *column.field, *type, value);
}

}  // namespace millrace::formats

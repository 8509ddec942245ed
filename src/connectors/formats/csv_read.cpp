#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "connectors/formats/csv_row_checks.h"
#include "connectors/formats/csv_sniffer.h"
#include "connectors/formats/folder_columns.h"
#include "connectors/formats/formula_guard.h"
#include "millrace/io/encoding.h"

namespace millrace {
namespace formats {
namespace {

/// Fills structs from the rows of one file.
class CsvTable {
 public:
  CsvTable(const ValueType& row, const detail::FilePiece& piece, const CsvReadOptions& options)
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
    }
  }

  void start(std::string_view text) {
    is_utf8_ = is_utf8(text);
    scanner_.restart(text);
  }

  /// Returns false at the end of the text. Throws `BadValue` for a bad row, after which it can go on.
  bool read_row(void* row) {
    while (scanner_.next_row()) {
      if (!checks_.admits(scanner_)) continue;
      fill(row);
      return true;
    }
    return false;
  }

  std::string_view row_text() const { return scanner_.row(); }

 private:
  void fill(void* row) const {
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

  bool is_null(const Cell& cell, std::string_view text, const BoundColumn& column) const {
    if (column.is_required) return !column.is_text && text.empty();
    if (!column.is_text) return says_null(text);
    return !cell.is_quoted && (text.empty() || (layout_.dialect.escapes_outside_quotes && text == "\\N"));
  }

  void fill(const Cell& cell, const BoundColumn& column, void* value) const {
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

  const CsvReadOptions& options_;
  CsvLayout layout_;
  std::vector<BoundColumn> columns_;
  std::vector<FolderColumn> folders_;
  CsvRowChecks checks_;
  CsvScanner scanner_;
  bool is_utf8_ = false;
};

class CsvParser final : public detail::RowParser {
 public:
  CsvParser(const ValueType& row, CsvReadOptions options)
      : row_(row), options_(std::move(options)), lines_(options_.encoding) {}

  void start(detail::FilePiece piece) override {
    if (!table_ || piece.file.path != piece_.file.path || piece.layout != piece_.layout)
      table_ = std::make_unique<CsvTable>(row_, piece, options_);
    piece_ = std::move(piece);
    std::string& text = piece_.text.edit();
    if (!text.ends_with('\n') && !text.ends_with('\r')) text.push_back('\n');
    table_->start(text);
  }

  Found next(void* row, BadInput& bad) override {
    try {
      return table_->read_row(row) ? Found::kRow : Found::kEnd;
    } catch (const BadValue& error) {
      bad = lines_.bad_row(piece_, static_cast<std::size_t>(mark()), table_->row_text(), error, "column");
      return Found::kBadInput;
    }
  }

  std::int64_t mark() const override { return table_->row_text().data() - piece_.text.text().data(); }
  std::string place_of(std::int64_t mark) override { return lines_.place_of(piece_, static_cast<std::size_t>(mark)); }

 private:
  const ValueType& row_;
  CsvReadOptions options_;
  detail::FilePiece piece_;
  std::unique_ptr<CsvTable> table_;
  LineFinder lines_;
};

/// Throws `std::invalid_argument`.
void check_options(const ValueType& row, const CsvReadOptions& options) {
  const char delimiter = options.delimiter.value_or(',');
  detail::csv_header(row, {.delimiter = delimiter});
  check_encoding(options.encoding);
  if (delimiter == CsvCharacter::kNone) throw std::invalid_argument("the delimiter cannot be none");
  const std::string taken = "\r\n " + (options.delimiter ? std::string(1, delimiter) : ",;\t|");
  for (const std::optional<CsvCharacter>& character : {options.quote, options.escape}) {
    if (character && taken.find(*character) != std::string::npos)
      throw std::invalid_argument("neither the quote nor the escape can be a delimiter, a space or a line ending");
  }
}

}  // namespace
}  // namespace formats

formats::TextCutter formats::csv_cutter(const ValueType& row, const CsvReadOptions& options) {
  const auto begin = [&row, options](const FileInfo& file, BlockReader& reader) {
    return sniff_csv(file, reader, row, options);
  };
  const auto boundary = [options](std::string_view text, const Bytes& stored) {
    const auto layout = CsvLayout::from_bytes(stored, options);
    return size_of_whole_rows(text, layout.dialect, layout.usual_width);
  };
  return {.encoding = options.encoding, .begin = begin, .boundary = boundary};
}

detail::RowFormat detail::csv_format(const ValueType& row, const CsvReadOptions& options) {
  const auto cut = [&row, options](const PCollection<FileInfo>& files) {
    try {
      formats::check_options(row, options);
    } catch (const std::exception& error) {
      builder_of(files).refuse(error.what());
    }
    return formats::cut_text(files, formats::csv_cutter(row, options));
  };
  return {cut, [&row, options] { return std::make_unique<formats::CsvParser>(row, options); }};
}

}  // namespace millrace

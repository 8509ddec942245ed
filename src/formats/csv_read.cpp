#include <absl/strings/match.h>
#include <fmt/format.h>
#include <simdutf.h>

#include <algorithm>
#include <optional>

#include "formats/csv_layout.h"
#include "formats/csv_scanner.h"
#include "formats/formula_guard.h"
#include "millrace/coders/encode.h"

namespace millrace {
namespace formats {
namespace {

bool is_blank(const Cell& cell) { return !cell.is_quoted && trimmed(cell.text).empty(); }

bool says_null(std::string_view text) {
  constexpr std::array<std::string_view, 6> kWords{"", "null", "na", "n/a", "#n/a", "\\n"};
  return std::ranges::any_of(kWords, [text](std::string_view word) { return absl::EqualsIgnoreCase(text, word); });
}

class CsvParser final : public detail::RowParser {
 public:
  explicit CsvParser(const ValueType& row)
      : row_(row), may_be_all_null_(std::ranges::none_of(row.fields, is_required)) {}

  void start(detail::FilePiece piece) override {
    piece_ = std::move(piece);
    Decoder in(piece_.layout.text());
    layout_ = decode<CsvLayout>(in);
    std::string& text = piece_.text.edit();
    if (!text.ends_with('\n') && !text.ends_with('\r')) text.push_back('\n');
    is_utf8_ = simdutf::validate_utf8(text.data(), text.size());
    scanner_ = CsvScanner(text, layout_.delimiter);
    targets_.clear();
    for (std::size_t i = 0; i < row_.fields.size(); ++i) {
      const Field& field = row_.fields[i];
      if (layout_.columns[i] >= 0)
        targets_.push_back({static_cast<std::size_t>(layout_.columns[i]), &field, &field.type(), is_required(field)});
    }
  }

  Found next(void* row, BadInput& bad) override {
    while (scanner_.next_row()) {
      if (is_empty_row() || is_header_again()) continue;
      try {
        fill(row);
        return Found::kRow;
      } catch (const BadValue& error) {
        bad = lines_.bad_row(piece_, static_cast<std::size_t>(scanner_.row().data() - piece_.text.text().data()),
                             scanner_.row(), error, "column");
        return Found::kBadInput;
      }
    }
    return Found::kEnd;
  }

  std::int64_t mark() const override { return scanner_.row().data() - piece_.text.text().data(); }
  std::string place_of(std::int64_t mark) override { return lines_.place_of(piece_, static_cast<std::size_t>(mark)); }

 private:
  struct Target {
    std::size_t column;
    const Field* field;
    const ValueType* type;
    bool is_required;
  };

  bool is_empty_row() const {
    const std::span<const Cell> cells = scanner_.cells();
    return std::ranges::all_of(cells, is_blank) && !(may_be_all_null_ && cells.size() == layout_.names.size());
  }

  /// As where files were joined end to end. Only a row that could not be data is taken for one.
  bool is_header_again() const {
    const std::span<const Cell> cells = scanner_.cells();
    if (cells.size() != layout_.names.size() || cells.back().text != layout_.names.back()) return false;
    const auto is_typed = [](const Target& target) {
      const Kind kind = without_optional(*target.type).kind;
      return kind != Kind::kText && kind != Kind::kBytes;
    };
    return std::ranges::any_of(targets_, is_typed) &&
           std::ranges::equal(cells, layout_.names, [](const Cell& cell, const std::string& name) {
             return trimmed(cell.text).ends_with(name);
           });
  }

  std::string name_of(std::size_t column) const {
    return column < layout_.names.size() ? layout_.names[column] : std::to_string(column + 1);
  }

  void fill(void* row) const {
    const std::span<const Cell> cells = scanner_.cells();
    if (scanner_.fault() != CsvScanner::Fault::kNone) {
      const bool is_unclosed = scanner_.fault() == CsvScanner::Fault::kUnclosedQuote;
      throw BadValue::of(cells[scanner_.faulty_column()].text,
                         is_unclosed ? "follows a quote that is never closed"
                                     : "is in quotes, but more text follows. Is a quote unclosed, or not doubled?")
          .within(name_of(scanner_.faulty_column()));
    }
    if (cells.size() > layout_.names.size() && !std::ranges::all_of(cells.subspan(layout_.names.size()), is_blank)) {
      throw BadValue::of(scanner_.row().substr(0, scanner_.row().find_last_not_of("\r\n") + 1),
                         fmt::format("has {} values for {} columns. A value with {:?} in it, such as a number with a "
                                     "decimal comma, needs quotes",
                                     cells.size(), layout_.names.size(), layout_.delimiter));
    }
    for (const Target& target : targets_) {
      try {
        if (target.column < cells.size()) fill(cells[target.column], target, member(row, *target.field));
        else if (target.is_required) throw BadValue::of(scanner_.row(), "ends before this column");
      } catch (const BadValue& error) {
        throw error.within(name_of(target.column));
      }
    }
  }

  void fill(const Cell& cell, const Target& target, void* value) const {
    const ValueType* type = target.type;
    const Kind kind = without_optional(*type).kind;
    const bool is_text = kind == Kind::kText || kind == Kind::kBytes || kind == Kind::kRawJson;
    std::string_view text = is_text && (cell.is_quoted || !layout_.is_padded) ? cell.text : trimmed(cell.text);
    if (target.is_required ? !is_text && text.empty() : is_text ? text.empty() && !cell.is_quoted : says_null(text))
      return target.field->has_default ? void() : set_null(*type, value);
    for (; type->kind == Kind::kOptional; type = &type->element()) value = type->emplace(value);

    std::string unescaped;
    if (is_text) {
      if (!is_utf8_) require_utf8(text);
      if (cell.is_quoted && text.find('"') != std::string_view::npos) text = unescaped = cell.unescaped();
      if (text.starts_with('\'') && needs_formula_guard(text)) text.remove_prefix(1);
    }
    read_scalar(text, layout_.conventions, *target.field, *type, value);
  }

  const ValueType& row_;
  bool may_be_all_null_;
  detail::FilePiece piece_;
  CsvLayout layout_;
  bool is_utf8_ = false;
  CsvScanner scanner_{"", ','};
  std::vector<Target> targets_;
  LineFinder lines_;
};

}  // namespace
}  // namespace formats

detail::RowFormat detail::csv_format(const ValueType& row, const CsvReadOptions& options) {
  const auto cut = [&row, options](const PCollection<FileInfo>& files) {
    try {
      csv_header(row, {.delimiter = options.delimiter.value_or(',')});
    } catch (const std::invalid_argument& error) {
      builder_of(files).refuse(error.what());
    }
    return formats::cut_text(files, {[&row, options](const FileInfo& file, BlockReader& reader) {
                                       return formats::begin_csv(file, reader, row, options);
                                     },
                                     [](std::string_view text, const Bytes& layout) {
                                       Decoder in(layout.text());
                                       return formats::size_of_whole_rows(text,
                                                                          decode<formats::CsvLayout>(in).delimiter);
                                     }});
  };
  return {cut, [&row] { return std::make_unique<formats::CsvParser>(row); }};
}

}  // namespace millrace

#include "connectors/formats/csv_row_checks.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/substrings.h"
#include "millrace/io/block_reader.h"

namespace millrace::formats {
namespace {

std::string_view without_ending(std::string_view row) { return detail::without_trailing(row, "\r\n"); }

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, size_of_first_line(text));
  text.remove_prefix(line.size());
  return line;
}

bool are_blank(std::span<const Cell> cells) { return std::ranges::all_of(cells, is_blank); }

/// Compares as `are_same_name` does, but is quick to say no, since every row of a table of text is asked.
bool is_name(const Cell& cell, std::string_view name) {
  if (!cell.text.empty() && !name.empty()) {
    const auto first = static_cast<unsigned char>(cell.text.front());
    const auto wanted = static_cast<unsigned char>(name.front());
    if (absl::ascii_isalnum(first) && absl::ascii_isalnum(wanted) &&
        absl::ascii_tolower(first) != absl::ascii_tolower(wanted))
      return false;
  }
  return are_same_name(cell.text, name);
}

}  // namespace

CsvRowChecks::CsvRowChecks(const CsvLayout& layout, const std::vector<BoundColumn>& columns,
                           const CsvReadOptions& options)
    : layout_(layout),
      columns_(columns),
      options_(options),
      line_scanner_("", layout.dialect),
      named_width_(layout.named_width()) {
  for (const BoundColumn& column : columns) {
    if (column.is_required) may_be_all_null_ = false;
    if (column.is_text) continue;
    ++typed_columns_;
    if (column.is_required && column.index + 1 == named_width_) ends_in_required_value_ = true;
    const bool is_probe = plain_width_ == 0 && layout.usual_width == layout.names.size() &&
                          !starts_with_digit({layout.names[column.index]});
    if (is_probe) {
      plain_width_ = layout.usual_width;
      probe_ = column.index;
    }
  }
}

bool CsvRowChecks::admits_after_all_checks(CsvScanner& scanner) {
  const std::span<const Cell> cells = scanner.cells();
  if (scanner.fault() == CsvScanner::Fault::kTooManyCells)
    throw BadValue::of(scanner.row(), fmt::format("has more than {} values", CsvScanner::kMostCells));
  if (scanner.fault() != CsvScanner::Fault::kNone) refuse_quote(scanner);
  const bool spans_lines = scanner.has_quotes() && size_of_first_line(scanner.row()) < scanner.row().size();
  if (spans_lines && has_swallowed_rows(scanner)) {
    scanner.keep_first_line();
    throw BadValue::of(without_ending(scanner.row()),
                       fmt::format("opens a quote that would take in the rows after it. If quotes are plain text in "
                                   "this file, set quote to none; to trust them, set it to {}",
                                   layout_.dialect.quote));
  }
  const bool is_data = cells.size() == plain_width_ && starts_with_digit(cells[probe_]);
  if (is_data) return true;
  if (is_empty(cells) || is_header_again(scanner)) return false;
  if (!has_right_width(cells)) refuse_width(scanner);
  return true;
}

bool CsvRowChecks::is_empty(std::span<const Cell> cells) const {
  return are_blank(cells) && !(may_be_all_null_ && cells.size() == layout_.names.size());
}

bool CsvRowChecks::is_certainly_data(std::span<const Cell> cells) const {
  return !is_empty(cells) && !names_every_column(cells) && has_right_width(cells);
}

bool CsvRowChecks::names_every_column(std::span<const Cell> cells) const {
  const auto is_named = [cells](const BoundColumn& column) {
    return std::ranges::any_of(cells, [&column](const Cell& cell) { return is_name(cell, column.field->name); });
  };
  return !columns_.empty() && std::ranges::all_of(columns_, is_named);
}

/// Files that were joined end to end repeat their header.
bool CsvRowChecks::is_header_again(const CsvScanner& scanner) const {
  const std::span<const Cell> cells = scanner.cells();
  if (!names_every_column(cells)) return false;
  // Quotes around only the first value are how our writer sets apart a row that reads like the header.
  const bool is_set_apart =
      cells.front().is_quoted && !layout_.is_header_quoted && (cells.size() == 1 || !cells.back().is_quoted);
  if (typed_columns_ == 0 && (is_set_apart || !options_.has_header)) return false;

  const auto is_same = [this](const Cell& cell, const std::string& name) {
    return are_same_name(cell.unescaped(layout_.dialect), name);
  };
  const bool is_same_header =
      cells.size() >= named_width_ && are_blank(cells.subspan(named_width_)) &&
      std::ranges::equal(cells.first(named_width_), std::span(layout_.names).first(named_width_), is_same);
  if (is_same_header && named_width_ == 1 && typed_columns_ == 0 &&
      !scanner.row().starts_with(detail::kByteOrderMark)) {
    if (trimmed(cells.front().text) != layout_.names.front()) return false;
    throw BadValue::of(without_ending(scanner.row()),
                       "may be a value, or the header again. To read it as a value, set has_header to false and "
                       "skip_lines to the header's line");
  }
  if (is_same_header) return true;
  if (columns_.size() < 2) return false;
  throw BadValue::of(without_ending(scanner.row()),
                     "is another header, with other columns or another order. Read the parts as files of their own");
}

bool CsvRowChecks::has_right_width(std::span<const Cell> cells) const {
  const std::size_t width = layout_.names.size();
  if (cells.size() > width && !are_blank(cells.subspan(width))) return false;
  if (cells.size() == layout_.usual_width || options_.allows_ragged_rows) return true;
  if (cells.size() < named_width_ || !are_blank(cells.subspan(named_width_))) return false;
  // It differs from the others by empty cells at its end. Those could be values that have moved, unless a row that
  // ends in an empty value would be bad anyway.
  if (cells.size() < layout_.usual_width) return !is_blank(cells[named_width_ - 1]);
  return cells.size() <= width || ends_in_required_value_;
}

bool CsvRowChecks::is_row_by_itself(std::string_view line) {
  line_scanner_.restart(line);
  if (!line_scanner_.next_row() || line_scanner_.cells().size() != layout_.usual_width) return false;
  const ValueCount count = count_values(line_scanner_.cells(), columns_);
  return count.values + count.nulls == count.columns;
}

/// Two stray quotes, such as ditto marks, can pair up into what is well-formed. The lines then give it away.
bool CsvRowChecks::has_swallowed_rows(const CsvScanner& scanner) {
  constexpr int kConvincingRows = 8;
  if (named_width_ < 2) return false;
  const auto has_ditto_mark = [this] {
    return std::ranges::any_of(line_scanner_.cells(),
                               [](const Cell& cell) { return cell.has_stray_quote && cell.text.size() == 1; });
  };
  std::string_view rest = scanner.row();
  const bool starts_with_row = is_row_by_itself(take_line(rest));
  const bool starts_with_ditto = has_ditto_mark();
  const bool is_well_formed = has_right_width(scanner.cells());
  if (!is_well_formed && starts_with_row) return true;
  // A stray quote that closes another is itself in a row, unlike the last line of most values.
  const std::string_view last_line = rest.substr(without_ending(rest).find_last_of("\r\n") + 1);
  if (is_well_formed && (options_.quote || !is_row_by_itself(last_line))) return false;

  for (int rows = 1; rows <= kConvincingRows; ++rows) {
    rest.remove_prefix(std::min(rest.find_first_not_of("\r\n"), rest.size()));
    const std::string_view line = take_line(rest);
    // A line that closes a value, and has the row's other values after it, is much like a row in any file.
    if (!starts_with_row && line.find(layout_.dialect.quote) != std::string_view::npos) return false;
    if (!is_row_by_itself(line)) return false;
    // Prose has commas, so it takes more to doubt a file of commas than one of tabs, which seldom has quoting at all.
    const std::size_t values = count_values(line_scanner_.cells(), columns_).values;
    if (!is_well_formed || layout_.dialect.delimiter == '\t' || values >= 2 || (starts_with_ditto && has_ditto_mark()))
      return true;
  }
  return true;
}

void CsvRowChecks::require_plain_quotes(const Cell& cell) const {
  const char quote = layout_.dialect.quote;
  const std::string_view text = trimmed(cell.text);
  // Otherwise it may be in quotes, with others inside that were not doubled.
  if (!text.ends_with(quote) && std::ranges::count(text, quote) % 2 == 0) return;
  throw BadValue::of(text, "has quotes that are not doubled." + advice_on_quotes(text));
}

std::string CsvRowChecks::advice_on_quotes(std::string_view text) const {
  const auto is_after_backslash = [text](char c) { return text.find(std::string{'\\', c}) != std::string_view::npos; };
  const CsvDialect& dialect = layout_.dialect;
  if (!dialect.escapes_outside_quotes && (is_after_backslash(dialect.quote) || is_after_backslash(dialect.delimiter) ||
                                          without_ending(text).ends_with('\\')))
    return " If backslashes are escapes in this file, set escape to backslash";
  if (dialect.quote == CsvDialect::kNone || text.find(dialect.quote) == std::string_view::npos) return "";
  return " If quotes are plain text in this file, set quote to none";
}

std::string CsvRowChecks::name_of(std::size_t column) const {
  return column < layout_.names.size() ? layout_.names[column] : std::to_string(column + 1);
}

void CsvRowChecks::refuse_quote(const CsvScanner& scanner) const {
  const char* const cause = scanner.fault() == CsvScanner::Fault::kTextAfterQuote
                                ? "opens a quote, but more text follows where that closes."
                                : "opens a quote that is never closed.";
  throw BadValue::of(scanner.cells()[scanner.faulty_column()].text, cause + advice_on_quotes(scanner.row()))
      .within(name_of(scanner.faulty_column()));
}

void CsvRowChecks::refuse_width(const CsvScanner& scanner) const {
  const std::span<const Cell> cells = scanner.cells();
  const std::size_t width = layout_.names.size();
  std::string cause = fmt::format("has {} value{} for {} columns", cells.size(), cells.size() == 1 ? "" : "s",
                                  cells.size() > width ? width : layout_.usual_width);
  if (cells.size() < layout_.usual_width) {
    cause += ", and any of them may be the one that is missing.";
  } else {
    cause += fmt::format(". A value with {:?} in it, such as a number with a decimal comma, needs quotes.",
                         layout_.dialect.delimiter);
  }
  if (cells.size() <= width || are_blank(cells.subspan(width)))
    cause += " If rows differ only by empty values at their end, set allows_ragged_rows.";
  throw BadValue::of(without_ending(scanner.row()), cause + advice_on_quotes(scanner.row()));
}

}  // namespace millrace::formats

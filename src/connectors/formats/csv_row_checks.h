#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "connectors/formats/csv_layout.h"

namespace millrace::formats {

/// Judges whether a scanned row is one row of the table, with each value in its column.
class CsvRowChecks {
 public:
  /// The arguments must outlive it.
  CsvRowChecks(const CsvLayout& layout, const std::vector<BoundColumn>& columns, const CsvReadOptions& options);

  /// Returns false for an empty row or a repeated header, and throws `BadValue` for a bad row. If that has taken in
  /// the rows after it, the scanner is first set back to them.
  bool admits(CsvScanner& scanner) {
    const std::span<const Cell> cells = scanner.cells();
    const bool is_plain = cells.size() == plain_width_ && !scanner.has_quotes() && starts_with_digit(cells[probe_]);
    return is_plain || admits_after_all_checks(scanner);
  }

  /// Whether `admits` would return true for a row of one line whose quotes are in order. False leaves that open.
  bool is_certainly_data(std::span<const Cell> cells) const;

  /// A row of the usual width is data if its cell in this column starts with a digit.
  std::optional<std::size_t> probe() const { return plain_width_ == 0 ? std::nullopt : std::optional(probe_); }

  static bool starts_with_digit(const Cell& cell) {
    return !cell.text.empty() && cell.text.front() >= '0' && cell.text.front() <= '9';
  }

  /// Throws `BadValue` unless the quotes of a cell that has a stray one can only be part of its text.
  void require_plain_quotes(const Cell& cell) const;

  std::string name_of(std::size_t column) const;

 private:
  bool admits_after_all_checks(CsvScanner& scanner);
  bool is_empty(std::span<const Cell> cells) const;
  bool names_every_column(std::span<const Cell> cells) const;
  bool is_header_again(const CsvScanner& scanner) const;
  bool has_right_width(std::span<const Cell> cells) const;
  bool is_row_by_itself(std::string_view line);
  bool has_swallowed_rows(const CsvScanner& scanner);
  std::string advice_on_quotes(std::string_view text) const;
  [[noreturn]] void refuse_quote(const CsvScanner& scanner) const;
  [[noreturn]] void refuse_width(const CsvScanner& scanner) const;

  const CsvLayout& layout_;
  const std::vector<BoundColumn>& columns_;
  const CsvReadOptions& options_;
  CsvScanner line_scanner_;
  std::size_t named_width_;
  std::size_t typed_columns_ = 0;  ///< The number of columns that are not text.
  bool may_be_all_null_ = true;
  bool ends_in_required_value_ = false;

  // Most rows are known to be data by their width, and by a digit where a header would have a name.
  std::size_t plain_width_ = 0;
  std::size_t probe_ = 0;
};

}  // namespace millrace::formats

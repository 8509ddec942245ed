#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_order_mark.h"

// CSV's syntax. A quote opens only at the start of a cell, after any spaces, and only if the cell ends where the quote
// closes. Any other quote is text, so a stray one never takes the following rows with it.
namespace millrace::formats {

struct CsvDialect {
  static constexpr char kNone = '\0';

  char delimiter = ',';
  char quote = '"';
  char escape = kNone;
  bool escapes_outside_quotes = false;  ///< MySQL and Hive do, while Spark leaves such values as they are.
};

struct Cell {
  /// Returns the text without its escapes and its doubling of quotes.
  std::string unescaped(const CsvDialect& dialect) const;

  std::string_view text;  ///< It leaves out any enclosing quotes.
  bool is_quoted = false;
  bool has_stray_quote = false;  ///< It starts with a quote that does not enclose it, as in `"Titan" bolt`.
};

class CsvScanner {
 public:
  /// A row's cells take more memory than its text, so their number is limited. It is more than a header can have.
  static constexpr std::size_t kMostCells = std::size_t{1} << 21U;

  /// What leaves in doubt where the row's cells end.
  enum class Fault : std::uint8_t {
    kNone,
    kUnclosedQuote,    ///< No quote follows in all the text.
    kQuoteLeavesLine,  ///< The next quote is on a later line, and ends no cell.
    kTextAfterQuote,   ///< The next quote is beyond a delimiter, and ends no cell.
    kTooManyCells
  };

  /// The text must be empty, or end in a line ending.
  CsvScanner(std::string_view text, const CsvDialect& dialect);

  /// Goes on with other text of the same dialect.
  void restart(std::string_view text);

  /// Returns false at the end.
  bool next_row();

  /// The text after the present row. Another reader may take rows from it, and then say where the next one starts.
  std::string_view rest() const { return {at_, end_}; }
  void skip_to(const char* row) { at_ = row; }

  /// Cuts the present row, which spans lines, down to its first. The others are scanned again as rows of their own.
  void keep_first_line();

  // Returns the present row's cells.
  std::span<const Cell> cells() const { return {cells_.data(), count_}; }
  std::string_view row() const { return {row_, at_}; }
  bool has_quotes() const { return quotes_end_ != nullptr; }
  Fault fault() const { return fault_; }
  std::size_t faulty_column() const { return faulty_column_; }

 private:
  void make_room();
  const char* take_quoted(const char* start, const char* quote, Cell& cell);
  const char* find_end_of_cell(const char* from) const;
  const char* find_end_past_escapes(const char* escape) const;

  CsvDialect dialect_;
  int quote_;                         ///< It is an unsigned byte, or -1 if there is none.
  std::array<bool, 256> stops_at_{};  ///< The bytes that end a cell, and an escape that counts outside quotes.
  const char* at_ = nullptr;
  const char* end_ = nullptr;
  const char* row_ = nullptr;
  const char* quotes_end_ = nullptr;        ///< Where the present row's quotes must have closed, once it has any.
  const char* single_lines_end_ = nullptr;  ///< Rows before this cannot span lines, which bounds scanning them again.
  std::vector<Cell> cells_;
  std::size_t count_ = 0;
  Fault fault_ = Fault::kNone;
  std::size_t faulty_column_ = 0;
};

/// The size of the rows that are certain to be whole, in text that starts with one. A quote that stays open over a
/// megabyte of lines that have `width` cells is taken for a stray one.
std::size_t size_of_whole_rows(std::string_view text, const CsvDialect& dialect, std::size_t width);

}  // namespace millrace::formats

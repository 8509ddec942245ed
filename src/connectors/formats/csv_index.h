#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "connectors/formats/csv_scanner.h"

// Finds the cells of CSV's plain rows, 64 bytes at a time. A plain row is one line that ends in LF or CRLF, and each of
// its quotes encloses a whole cell or is doubled within one. `CsvScanner` would split it alike, and takes all others.
namespace millrace::formats {

/// Whether all of the text's lines are plain rows. The dialect must have no escape.
bool has_only_plain_rows(std::string_view lines, const CsvDialect& dialect);

/// Where the cells of some successive plain rows are. There are few enough that their text stays in the nearest cache.
class CsvIndex {
 public:
  /// The dialect must have no escape.
  CsvIndex(const CsvDialect& dialect, std::size_t width);

  /// Indexes up to `most` rows from the start of the text, which must be followed by padding of spaces. It stops before
  /// one that is not plain or has another width, and returns how many it has.
  std::size_t build(std::string_view text, std::size_t most);

  /// Whether any of the rows may have a doubled quote.
  bool has_doubled_quotes() const { return has_doubled_quotes_; }

  const char* start_of_row(std::size_t row) const { return text_ + starts_[row * width_]; }

  /// One column's cells. It is a small value, so that a loop can keep it in registers.
  struct Column {
    [[gnu::always_inline]] Cell at(std::size_t row) const {
      const std::uint32_t* const bounds = starts + (row * width);
      std::string_view cell(text + bounds[0], bounds[1] - bounds[0] - 1);
      if (is_last && cell.ends_with('\r')) cell.remove_suffix(1);
      if (!has_quotes || !cell.starts_with(quote)) return {cell};
      return {{cell.data() + 1, cell.size() - 2}, true};
    }

    const char* text;
    const std::uint32_t* starts;
    std::size_t width;
    bool is_last;
    bool has_quotes;
    char quote;
  };

  Column column(std::size_t index) const {
    return {text_, &starts_[index], width_, index + 1 == width_, has_quotes_, dialect_.quote};
  }

 private:
  CsvDialect dialect_;
  std::size_t width_;
  const char* text_ = nullptr;
  std::vector<std::uint32_t> starts_;       ///< Each cell ends one byte before the next starts.
  std::vector<std::uint32_t> line_starts_;  ///< They are those of the lines after the first.
  bool has_quotes_ = false;
  bool has_doubled_quotes_ = false;
};

}  // namespace millrace::formats

#include "connectors/formats/csv_index.h"

#include <algorithm>
#include <array>
#include <bit>

#include "connectors/formats/byte_lane.h"

namespace millrace::formats {
namespace {

constexpr std::size_t kCsvBlockBytes = 64;
constexpr std::size_t kMostIndexedCells = 2'048;
constexpr std::size_t kMostIndexedRows = 256;

/// Each has a bit for every byte of a block.
struct CsvMarks {
  std::uint64_t cell_ends = 0;
  std::uint64_t line_feeds = 0;
  std::uint64_t oddities = 0;  ///< The bytes at which a row shows that it is not plain.
};

/// Marks the successive blocks of a text that starts with a row.
class CsvMarker {
 public:
  explicit CsvMarker(const CsvDialect& dialect)
      : delimiter_(static_cast<signed char>(dialect.delimiter)),
        quote_(static_cast<signed char>(dialect.quote)),
        quote_bits_(dialect.quote == CsvDialect::kNone ? 0 : UINT64_MAX) {}

  CsvMarks mark(const char* block) {
    CsvMarks marks;
    ByteLane rare{};
    for (std::size_t at = 0; at < kCsvBlockBytes; at += kLaneBytes) {
      const ByteLane lane = load_lane(block + at);
      marks.cell_ends |= bits_of((lane == delimiter_) | (lane == '\n')) << at;
      marks.line_feeds |= bits_of(lane == '\n') << at;
      rare |= (lane == quote_) | (lane == '\r');
    }
    if ((bits_of(rare) | is_within_quotes_ | follows_closing_ | follows_return_) != 0)
      mark_quotes_and_returns(block, marks);
    follows_cell_end_ = marks.cell_ends >> 63U;
    return marks;
  }

  bool has_met_quotes() const { return all_quotes_ != 0; }
  bool has_met_doubled_quotes() const { return all_doubled_ != 0; }

 private:
  void mark_quotes_and_returns(const char* block, CsvMarks& marks) {
    std::uint64_t quotes = 0;
    std::uint64_t returns = 0;
    for (std::size_t at = 0; at < kCsvBlockBytes; at += kLaneBytes) {
      const ByteLane lane = load_lane(block + at);
      quotes |= (bits_of(lane == quote_) << at) & quote_bits_;
      returns |= bits_of(lane == '\r') << at;
    }
    // A byte is within quotes if an odd number of them come up to it. A doubled quote closes, and opens again.
    std::uint64_t within = quotes ^ is_within_quotes_;
    for (unsigned shift = 1; shift < kCsvBlockBytes; shift *= 2) within ^= within << shift;
    const std::uint64_t opening = quotes & within;
    const std::uint64_t closing = quotes & ~within;
    marks.cell_ends &= ~within;
    const std::uint64_t after_closing = (closing << 1U) | follows_closing_;
    const std::uint64_t after_cell_end = (marks.cell_ends << 1U) | follows_cell_end_;
    const std::uint64_t after_return = (returns << 1U) | follows_return_;
    marks.oddities = (opening & ~(after_cell_end | after_closing)) |
                     (after_closing & ~(marks.cell_ends | returns | opening)) | (after_return & ~marks.line_feeds) |
                     (within & marks.line_feeds);
    all_quotes_ |= quotes;
    all_doubled_ |= opening & after_closing;
    is_within_quotes_ = within >> 63U;
    follows_closing_ = closing >> 63U;
    follows_return_ = returns >> 63U;
  }

  signed char delimiter_;
  signed char quote_;
  std::uint64_t quote_bits_;
  std::uint64_t all_quotes_ = 0;
  std::uint64_t all_doubled_ = 0;

  // Each of these is 0 or 1, and is about the first byte of the next block.
  std::uint64_t is_within_quotes_ = 0;
  std::uint64_t follows_cell_end_ = 1;
  std::uint64_t follows_closing_ = 0;
  std::uint64_t follows_return_ = 0;
};

bool starts_with_mark(const char* row) {
  return std::string_view(row, detail::kByteOrderMark.size()) == detail::kByteOrderMark;
}

/// `std::popcount` is a call, unless the program is built for newer processors only.
std::size_t count_bits(std::uint64_t bits) {
  bits -= (bits >> 1U) & 0x5555'5555'5555'5555U;
  bits = (bits & 0x3333'3333'3333'3333U) + ((bits >> 2U) & 0x3333'3333'3333'3333U);
  return (((bits + (bits >> 4U)) & 0x0F0F'0F0F'0F0F'0F0FU) * 0x0101'0101'0101'0101U) >> 56U;
}

/// Writes `base` plus the place of each bit, and returns their end. It writes `Step` at a time, past that end if need
/// be, since the branch that ends a loop over single bits would be mispredicted in every block.
template <std::size_t Step>
std::uint32_t* put_places(std::uint64_t bits, std::size_t base, std::uint32_t* to) {
  constexpr std::uint64_t kLastBit = std::uint64_t{1} << 63U;
  std::uint32_t* const end = to + count_bits(bits);
  do {
    for (std::size_t i = 0; i < Step; ++i) {
      *to++ = static_cast<std::uint32_t>(base) + static_cast<std::uint32_t>(std::countr_zero(bits | kLastBit));
      bits &= bits - 1;
    }
  } while (bits != 0);
  return end;
}

}  // namespace

[[gnu::flatten]] bool has_only_plain_rows(std::string_view lines, const CsvDialect& dialect) {
  CsvMarker marker(dialect);
  for (; lines.size() >= kCsvBlockBytes; lines.remove_prefix(kCsvBlockBytes)) {
    if (marker.mark(lines.data()).oddities != 0) return false;
  }
  std::array<char, kCsvBlockBytes> last{};
  last.fill(' ');
  std::ranges::copy(lines, last.begin());
  return marker.mark(last.data()).oddities == 0;
}

CsvIndex::CsvIndex(const CsvDialect& dialect, std::size_t width)
    : dialect_(dialect),
      width_(width),
      starts_(std::max(kMostIndexedCells, width) + (2 * kCsvBlockBytes)),
      line_starts_(kMostIndexedRows + (2 * kCsvBlockBytes)) {}

[[gnu::flatten]] std::size_t CsvIndex::build(std::string_view text, std::size_t most) {
  most = std::min(most, kMostIndexedRows);
  text_ = text.data();
  std::uint32_t* cell = &starts_[1];
  std::uint32_t* line = line_starts_.data();
  const std::uint32_t* const enough_cells = cell + std::max(kMostIndexedCells, width_);
  const std::uint32_t* const enough_lines = line + most;
  CsvMarker marker(dialect_);
  for (std::size_t at = 0; at < text.size() && cell < enough_cells && line < enough_lines; at += kCsvBlockBytes) {
    const CsvMarks marks = marker.mark(&text[at]);
    const std::uint64_t before_oddities = (marks.oddities - 1) & ~marks.oddities;
    cell = put_places<6>(marks.cell_ends & before_oddities, at + 1, cell);
    line = put_places<2>(marks.line_feeds & before_oddities, at + 1, line);
    if (marks.oddities != 0) break;
  }
  has_quotes_ = marker.has_met_quotes();
  has_doubled_quotes_ = marker.has_met_doubled_quotes();

  const auto cells = static_cast<std::size_t>(cell - &starts_[1]);
  const std::size_t lines = std::min({static_cast<std::size_t>(line - line_starts_.data()), most, cells / width_});
  std::size_t rows = 0;
  while (rows < lines && starts_[(rows + 1) * width_] == line_starts_[rows] && !starts_with_mark(start_of_row(rows)))
    ++rows;
  return rows;
}

}  // namespace millrace::formats

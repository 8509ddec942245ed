#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "connectors/formats/fields.h"
#include "millrace/formats/read_rows.h"
#include "millrace/io/block_reader.h"

// How the text formats deal a file to the workers: one finds where records end, which is quick, and all parse.
namespace millrace::formats {

/// How much of a file's start a format looks at, to find how it is laid out.
inline constexpr std::size_t kHeadBytes = std::size_t{1} << 20U;

/// How many times a format asks a pipe that pauses for more of that.
inline constexpr int kMostPipeWaits = 40;

struct TextCutter {
  struct Start {
    Bytes layout{};
    std::int64_t line = 1;
  };

  std::string encoding{};

  /// Looks at the start of a file, and skips what comes before the rows. Throws if the file is unreadable.
  std::function<Start(const FileInfo&, BlockReader&)> begin{};
  std::function<std::size_t(std::string_view text, const Bytes& layout)> boundary{};

  /// If set, it says what a file's last piece shows to be wrong with the file, or else nothing.
  std::function<std::string(std::string_view text, const Bytes& layout)> fault_at_end{};

  /// If every line is a record, a large file can be entered anywhere, and even the cutting is shared. It is set only if
  /// `begin` skips nothing.
  std::function<bool(const Bytes& layout)> records_are_lines{};
};

PCollection<detail::FilePiece> cut_text(const PCollection<FileInfo>& files, TextCutter cutter);

/// Implements `next_rows`. `read_plain` fills the first of some slots from the plain rows that come next, and returns
/// how many. Where it fills none, the parser's `next` takes one row.
template <class ReadPlain>
detail::RowParser::Found read_plain_rows_first(detail::RowParser& parser, const detail::RowSlots& slots,
                                               std::size_t& filled, BadInput& bad, const ReadPlain& read_plain) {
  using Found = detail::RowParser::Found;
  for (filled = 0; filled < slots.marks.size();) {
    detail::RowSlots rest = slots;
    rest.first += filled * slots.stride;
    rest.marks = slots.marks.subspan(filled);
    const std::size_t count = read_plain(rest);
    filled += count;
    if (count > 0) continue;
    slots.reset(rest.first);
    if (const Found found = parser.next(rest.first, bad); found != Found::kRow) return found;
    slots.marks[filled++] = parser.mark();
  }
  return Found::kRow;
}

/// The fault of text that is not UTF-8, or that has the zero bytes of UTF-16.
std::optional<BadValue> encoding_fault(std::string_view text);

/// Finds the lines of a piece's rows on demand, and so costs nothing while none is bad.
class LineFinder {
 public:
  explicit LineFinder(std::string encoding) : encoding_(std::move(encoding)) {}

  /// `noun` is what the format calls a row's parts.
  BadInput bad_row(const detail::FilePiece& piece, std::size_t offset, std::string_view row, const BadValue& error,
                   std::string_view noun);

  /// Returns a place such as "sales.csv, line 12". A row that follows another on its line also has its byte in the
  /// text.
  std::string place_of(const detail::FilePiece& piece, std::size_t offset);

 private:
  std::int64_t first_line_of(const detail::FilePiece& piece);

  std::string encoding_;

  /// The line numbers found so far, by file and position, for pieces that do not know their line. They keep a file from
  /// being counted through twice.
  std::map<std::string, std::map<std::int64_t, std::int64_t>> known_lines_;

  // The row that was last asked for.
  std::string path_;
  std::int64_t piece_position_ = -1;
  std::size_t offset_ = 0;
  std::int64_t line_ = 1;
};

}  // namespace millrace::formats

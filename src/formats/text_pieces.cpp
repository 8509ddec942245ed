#include "formats/text_pieces.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "io/open_readers.h"

namespace millrace::formats {
namespace {

using detail::FilePiece;

/// It owns the records that start in its range.
struct TextCursor {
  OffsetRange range{0, INT64_MAX};
  bool has_begun = false;
  TextCutter::Start start{};
};

struct CutText {
  static TextCursor initial_restriction(const FileInfo&) { return {}; }

  std::vector<TextCursor> split_restriction(const FileInfo& file, const TextCursor& whole) const {
    constexpr std::int64_t kSplitBytes = std::int64_t{32} << 20U;
    if (!cutter.records_are_lines || file.size <= kSplitBytes || !can_enter_anywhere(file, kUtf8))
      return {whole};
    std::vector<TextCursor> cursors;
    for (const OffsetRange& range : OffsetRange{0, file.size}.split(kSplitBytes)) cursors.push_back({range});
    return cursors;
  }

  /// A file that is not split counts whole, until it is done.
  static std::int64_t restriction_size(const FileInfo& file, const TextCursor& cursor) {
    return cursor.range.end == INT64_MAX ? file.size : std::max<std::int64_t>(cursor.range.end - cursor.range.begin, 0);
  }

  Continuation process(const FileInfo& file, CursorTracker<TextCursor>& tracker, Output<FilePiece>& out) const {
    TextCursor& cursor = tracker.cursor();
    try {
      const std::int64_t offset =
          cursor.has_begun ? cursor.range.begin : std::max<std::int64_t>(cursor.range.begin - 1, 0);
      std::unique_ptr<BlockReader> reader = readers->open(file.path, offset, file, offset);
      const bool is_done = begin(file, cursor, *reader) && cut(file, tracker, *reader, out);
      if (is_done) return Continuation::done();
      cursor.range.begin = reader->position();
      if (cursor.range.end == INT64_MAX) readers->keep(file.path, std::move(reader));
      return Continuation::resume();
    } catch (const std::exception&) {
      out.emit({.file = file, .fault = detail::unreadable_file(file.path).cause});
      return Continuation::done();
    }
  }

  /// Returns false while a pipe is silent.
  bool begin(const FileInfo& file, TextCursor& cursor, BlockReader& reader) const {
    if (cursor.has_begun) return true;
    if (cursor.range.end != INT64_MAX && cursor.range.begin > 0) {
      constexpr std::size_t kStep = std::size_t{64} << 10U;
      for (bool has_found = false; !has_found && reader.position() < cursor.range.end;) {
        const std::string_view text = reader.peek(kStep + 1);
        const std::size_t size = size_of_first_line(text);
        has_found = size < text.size() || text.size() <= kStep;
        reader.skip(has_found ? size : kStep);
      }
      cursor.start.line = 0;
    } else {
      // What a format makes of a file should not depend on how it trickles in.
      if (reader.peek(1).empty() && !reader.has_ended()) return false;
      cursor.start = cutter.begin(file, reader);
    }
    return cursor.has_begun = true;
  }

  /// Returns whether it reached the end.
  bool cut(const FileInfo& file, CursorTracker<TextCursor>& tracker, BlockReader& reader,
           Output<FilePiece>& out) const {
    TextCursor& cursor = tracker.cursor();
    while (!reader.has_ended() && reader.position() < cursor.range.end) {
      std::string text = reader.next([&](std::string_view all) { return cutter.boundary(all, cursor.start.layout); });
      if (text.empty()) return reader.has_ended();
      const std::int64_t position = reader.position() - std::ssize(text);
      if (const auto last = static_cast<std::size_t>(cursor.range.end - 1 - position); last < text.size())
        text.resize(last + size_of_first_line(std::string_view(text).substr(last)));
      const std::int64_t line = cursor.start.line;
      if (line != 0) cursor.start.line += count_lines(text);
      tracker.note_work_done(cursor.range.end == INT64_MAX ? reader.stored_position() : position - cursor.range.begin);
      out.emit({file, position, line, Bytes(std::move(text)), cursor.start.layout});
      if (tracker.should_yield()) return reader.has_ended() || reader.position() >= cursor.range.end;
    }
    return true;
  }

  TextCutter cutter;
  std::shared_ptr<detail::OpenReaders<BlockReader>> readers = std::make_shared<detail::OpenReaders<BlockReader>>();
};

}  // namespace

PCollection<FilePiece> cut_text(const PCollection<FileInfo>& files, TextCutter cutter) {
  return files | named("Cut", ParDo(CutText{std::move(cutter)}));
}

std::string LineFinder::place_of(const FilePiece& piece, std::size_t offset) {
  const std::int64_t target = piece.position + static_cast<std::int64_t>(offset);
  if (path_ != piece.file.path || position_ > target) *this = {};
  path_ = piece.file.path;
  if (position_ <= piece.position && piece.line != 0) {
    position_ = piece.position;
    line_ = piece.line;
  } else if (position_ < piece.position) {
    for (BlockReader reader(piece.file, position_); reader.position() < piece.position && !reader.has_ended();) {
      const std::string text = reader.next(size_of_whole_lines);
      const std::int64_t beyond = std::max<std::int64_t>(reader.position() - piece.position, 0);
      line_ += count_lines(std::string_view(text).substr(0, text.size() - static_cast<std::size_t>(beyond)));
    }
    position_ = piece.position;
  }
  line_ += count_lines(piece.text.text().substr(static_cast<std::size_t>(position_ - piece.position),
                                                static_cast<std::size_t>(target - position_)));
  position_ = target;
  return fmt::format("{}, line {}", path_ == kStandardStream ? "standard input" : path_, line_);
}

BadInput LineFinder::bad_row(const FilePiece& piece, std::size_t offset, std::string_view row, const BadValue& error,
                             std::string_view noun) {
  const std::string place = place_of(piece, offset);
  const std::string cause = error.describe(noun);
  return {path_, line_, std::string(row.substr(0, row.find_last_not_of("\r\n") + 1)),
          fmt::format("{}{} {}", place, cause == error.what() ? ':' : ',', cause)};
}

}  // namespace millrace::formats

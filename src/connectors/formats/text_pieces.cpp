#include "connectors/formats/text_pieces.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <memory>
#include <utility>
#include <vector>

#include "base/substrings.h"
#include "io/open_readers.h"
#include "millrace/io/encoding.h"

namespace millrace::formats {
namespace {

using detail::FilePiece;

/// It owns the records that start in its range.
struct TextCursor {
  OffsetRange range{0, INT64_MAX};
  bool has_begun = false;
  TextCutter::Start start{};
  std::string encoding = kUtf8;  ///< The range is of the text as converted from this.
};

struct CutText {
  static TextCursor initial_restriction(const FileInfo&) { return {}; }

  std::vector<TextCursor> split_restriction(const FileInfo& file, const TextCursor& whole) const {
    constexpr std::int64_t kSplitBytes = std::int64_t{32} << 20U;
    if (!cutter.records_are_lines || file.size <= kSplitBytes) return {whole};
    TextCutter::Start start;
    try {
      if (!can_enter_anywhere(file, cutter.encoding)) return {whole};
      BlockReader reader(file, 0, cutter.encoding);
      start = cutter.begin(file, reader);
    } catch (const std::exception&) {
      return {whole};  // Reading meets the fault again, and reports it.
    }
    if (!cutter.records_are_lines(start.layout)) return {whole};
    std::vector<TextCursor> cursors;
    for (const OffsetRange& range : OffsetRange{0, file.size}.split(kSplitBytes))
      cursors.push_back({range, false, start, cutter.encoding});
    return cursors;
  }

  /// A file that is not split counts whole, until it is done.
  static std::int64_t restriction_size(const FileInfo& file, const TextCursor& cursor) {
    return cursor.range.end == INT64_MAX ? file.size : std::max<std::int64_t>(cursor.range.end - cursor.range.begin, 0);
  }

  Continuation process(const FileInfo& file, CursorTracker<TextCursor>& tracker, Output<FilePiece>& out) const {
    TextCursor& cursor = tracker.cursor();
    require_same_encoding(file, cursor);
    try {
      const std::int64_t offset =
          cursor.has_begun ? cursor.range.begin : std::max<std::int64_t>(cursor.range.begin - 1, 0);
      std::unique_ptr<BlockReader> reader = readers->open(file.path, offset, file, offset, cutter.encoding);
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

  void require_same_encoding(const FileInfo& file, TextCursor& cursor) const {
    const bool has_offsets = cursor.has_begun || cursor.range.end != INT64_MAX;
    if (has_offsets && !are_same_name(cursor.encoding, cutter.encoding)) {
      throw FatalError(
          fmt::format("the checkpoint is part of the way through {} as {}, and cannot go on in {}; remove the "
                      "checkpoint folder, and start again",
                      name_for_errors(file.path), cursor.encoding, cutter.encoding));
    }
    cursor.encoding = cutter.encoding;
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
      // The ranges of a split file were all given its layout, or else are from a checkpoint that had none.
      if (cursor.range.end == INT64_MAX) cursor.start = cutter.begin(file, reader);
    }
    cursor.has_begun = true;
    return true;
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
      std::string fault = reader.has_ended() ? fault_at_end(file, text, cursor.start.layout) : "";
      out.emit({file, position, line, Bytes(std::move(text)), cursor.start.layout});
      if (!fault.empty()) out.emit({.file = file, .fault = std::move(fault)});
      if (tracker.should_yield()) return reader.has_ended() || reader.position() >= cursor.range.end;
    }
    return true;
  }

  std::string fault_at_end(const FileInfo& file, std::string_view text, const Bytes& layout) const {
    const std::string fault = cutter.fault_at_end ? cutter.fault_at_end(text, layout) : "";
    return fault.empty() ? "" : fmt::format("{}: {}", name_for_errors(file.path), fault);
  }

  TextCutter cutter;
  std::shared_ptr<detail::OpenReaders<BlockReader>> readers = std::make_shared<detail::OpenReaders<BlockReader>>();
};

}  // namespace

PCollection<FilePiece> cut_text(const PCollection<FileInfo>& files, TextCutter cutter) {
  return files | named("Cut", ParDo(CutText{std::move(cutter)}));
}

std::optional<BadValue> encoding_fault(std::string_view text) {
  const bool looks_like_utf16 = 4 * static_cast<std::size_t>(std::ranges::count(text, '\0')) > text.size();
  if (!looks_like_utf16 && is_utf8(text)) return std::nullopt;
  return BadValue::of(text, "is not UTF-8; " + not_utf8_advice("encoding"));
}

std::int64_t LineFinder::first_line_of(const FilePiece& piece) {
  if (piece.line != 0) return piece.line;
  std::map<std::int64_t, std::int64_t>& known = known_lines_[piece.file.path];
  known.emplace(0, 1);
  const auto nearest = std::prev(known.upper_bound(piece.position));
  std::int64_t line = nearest->second;
  if (nearest->first == piece.position) return line;
  for (BlockReader reader(piece.file, nearest->first, encoding_);
       reader.position() < piece.position && !reader.has_ended();) {
    const std::string text = reader.next(size_of_whole_lines);
    const std::int64_t beyond = std::max<std::int64_t>(reader.position() - piece.position, 0);
    line += count_lines(std::string_view(text).substr(0, text.size() - static_cast<std::size_t>(beyond)));
    known[reader.position() - beyond] = line;
  }
  return line;
}

std::string LineFinder::place_of(const FilePiece& piece, std::size_t offset) {
  if (path_ != piece.file.path || piece_position_ != piece.position || offset < offset_) {
    line_ = first_line_of(piece);
    path_ = piece.file.path;
    piece_position_ = piece.position;
    offset_ = 0;
  }
  const std::string_view text = piece.text.text();
  line_ += count_lines(text.substr(offset_, offset - offset_));
  offset_ = offset;

  std::string place = fmt::format("{}, line {}", name_for_errors(path_), line_);
  constexpr std::size_t kDeepestIndent = 32;
  const std::string_view before = text.substr(0, offset).substr(offset - std::min(offset, kDeepestIndent));
  const std::string_view on_line = before.substr(before.find_last_of("\r\n") + 1);
  if (on_line.find_first_of("},") != std::string_view::npos)
    place += fmt::format(", byte {}", piece.position + static_cast<std::int64_t>(offset));
  return place;
}

BadInput LineFinder::bad_row(const FilePiece& piece, std::size_t offset, std::string_view row, const BadValue& error,
                             std::string_view noun) {
  const std::string place = place_of(piece, offset);
  const std::string cause = error.describe(noun);
  return {path_, line_, std::string(detail::without_trailing(row, "\r\n")),
          fmt::format("{}{} {}", place, cause == error.what() ? ':' : ',', cause)};
}

}  // namespace millrace::formats

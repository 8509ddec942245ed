#include "connectors/avro/cut_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "connectors/avro/container.h"
#include "connectors/avro/reader.h"
#include "io/open_readers.h"

namespace millrace::avro {
namespace {

using detail::FilePiece;

/// It owns each block that follows a marker which starts in its range. Checkpoints hold it.
struct BlockCursor {
  OffsetRange range{0, INT64_MAX};
  bool is_at_block = false;  ///< The range begins at a block. Otherwise one must be looked for.
  Bytes header{};            ///< It is empty until it has been read.
  std::int64_t row = 0;      ///< The number of the next row, or 0 if that is not known.
};

struct CutBlocks {
  static BlockCursor initial_restriction(const FileInfo&) { return {}; }

  std::vector<BlockCursor> split_restriction(const FileInfo& file, const BlockCursor& whole) const {
    constexpr std::int64_t kSplitBytes = std::int64_t{16} << 20U;
    if (file.size <= kSplitBytes || file.kind != FileInfo::Kind::kFile) return {whole};
    try {
      BlockStream stream(file, 0);
      const Bytes header = read_fitting_header(file, stream);
      std::vector<BlockCursor> cursors;
      for (const OffsetRange& range : OffsetRange{stream.position(), file.size}.split(kSplitBytes))
        cursors.push_back({range, cursors.empty(), header, cursors.empty() ? 1 : 0});
      return cursors;
    } catch (const std::exception&) {
      return {whole};  // Reading meets the fault again, and reports it.
    }
  }

  /// A file that is not split counts whole, until it is done.
  static std::int64_t restriction_size(const FileInfo& file, const BlockCursor& cursor) {
    return cursor.range.end == INT64_MAX ? file.size : std::max<std::int64_t>(cursor.range.end - cursor.range.begin, 0);
  }

  Continuation process(const FileInfo& file, CursorTracker<BlockCursor>& tracker, Output<FilePiece>& out) const {
    BlockCursor& cursor = tracker.cursor();
    try {
      std::unique_ptr<BlockStream> stream = streams->open(file.path, cursor.range.begin, file, cursor.range.begin);
      if (stream->is_ready() && cut(file, tracker, *stream, out)) return Continuation::done();
      cursor.range.begin = stream->position();
      if (cursor.range.end == INT64_MAX) streams->keep(file.path, std::move(stream));
      return Continuation::resume();
    } catch (const std::exception&) {
      out.emit({.file = file, .fault = detail::unreadable_file(name_for_errors(file.path)).cause});
      return Continuation::done();
    }
  }

  Bytes read_fitting_header(const FileInfo& file, BlockStream& stream) const {
    const FileHeader header = stream.read_header();
    // Planning is the check. Each worker that parses makes a plan of its own.
    const Reader plan(std::make_shared<Schema>(header.schema), *row, {},
                      fields_of(formats::folder_columns(file.path, *row)));
    return Bytes(header.encode());
  }

  /// Returns whether it reached the end.
  bool cut(const FileInfo& file, CursorTracker<BlockCursor>& tracker, BlockStream& stream,
           Output<FilePiece>& out) const {
    BlockCursor& cursor = tracker.cursor();
    if (cursor.header.empty()) cursor = {cursor.range, true, read_fitting_header(file, stream), 1};
    const std::string_view marker = cursor.header.text().substr(cursor.header.size() - kMarkerBytes);
    if (!cursor.is_at_block && !stream.skip_past_marker(marker, cursor.range.end)) return true;
    cursor.is_at_block = true;

    const std::int64_t start = cursor.range.end == INT64_MAX ? 0 : cursor.range.begin;
    while (!is_at_end(cursor, stream)) {
      FilePiece piece{file, stream.position(), cursor.row, Bytes(), cursor.header};
      const std::optional<BadValue> damage = gather_blocks(cursor, marker, stream, piece.text.edit());
      if (!piece.text.empty()) out.emit(std::move(piece));
      if (damage) {
        out.emit({.file = file,
                  .fault = fmt::format("{}, byte {}: {}, so the rows from there to the next sync marker cannot be read",
                                       name_for_errors(file.path), stream.position(), damage->what())});
        if (!stream.skip_past_marker(marker, cursor.range.end)) return true;
      }
      tracker.note_work_done(stream.position() - start);
      if (tracker.should_yield() || !stream.is_ready()) return false;
    }
    return true;
  }

  static bool is_at_end(const BlockCursor& cursor, BlockStream& stream) {
    return stream.position() - static_cast<std::int64_t>(kMarkerBytes) >= cursor.range.end || stream.has_ended();
  }

  /// Appends the next block, and more if they are small. Stops before one that is damaged, and returns its fault.
  static std::optional<BadValue> gather_blocks(BlockCursor& cursor, std::string_view marker, BlockStream& stream,
                                               std::string& blocks) {
    // Each piece has a copy of the header, which must not outweigh it.
    const std::size_t enough = std::max(std::size_t{16} << 10U, cursor.header.size());
    try {
      do {
        const BlockStream::Block block = stream.read_block(marker);
        blocks.append(block.bytes);
        if (cursor.row != 0) cursor.row += block.rows;
      } while (blocks.size() < enough && stream.is_ready() && !is_at_end(cursor, stream));
    } catch (const BadValue& error) {
      return error;
    }
    return std::nullopt;
  }

  const ValueType* row;
  std::shared_ptr<detail::OpenReaders<BlockStream>> streams = std::make_shared<detail::OpenReaders<BlockStream>>();
};

}  // namespace

PCollection<FilePiece> cut_files(const PCollection<FileInfo>& files, const ValueType& row) {
  return files | named("Cut", ParDo(CutBlocks{&row}));
}

std::vector<const Field*> fields_of(const std::vector<formats::FolderColumn>& folders) {
  std::vector<const Field*> fields;
  fields.reserve(folders.size());
  for (const formats::FolderColumn& folder : folders) fields.push_back(folder.field);
  return fields;
}

void visit_blocks(const FileInfo& file, std::string_view marker, std::int64_t begin, std::int64_t end,
                  const std::function<void(std::int64_t, std::int64_t)>& visit) {
  BlockStream stream(file, begin);
  if (begin == 0) stream.read_header();
  while (stream.position() < end && !stream.has_ended()) {
    try {
      const std::int64_t position = stream.position();
      visit(position, stream.read_block(marker).rows);
    } catch (const BadValue&) {
      stream.skip_past_marker(marker);
    }
  }
}

}  // namespace millrace::avro

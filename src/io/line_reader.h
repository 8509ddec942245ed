#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "io/line_decoder.h"
#include "millrace/fs/input_stream.h"
#include "millrace/io/text_io.h"

namespace millrace::detail {

/// Whether a reader can start in the middle of an uncompressed file of that format. It cannot in UTF-16, nor with a
/// delimiter such as "\n\n", which may overlap itself: where one starts then depends on all that came before.
bool is_splittable(const TextFormat& format);

/// The number, from 1, of the line that starts at `offset`. It reads the file up to there, so it is for errors.
std::int64_t line_number_at(const FileInfo& file, TextFormat format, std::int64_t offset);

/// Reads a text file's lines. A range of bytes owns the lines that start in it.
class LineReader {
 public:
  static constexpr std::size_t kRememberedBytes = 1024;

  /// Starts at the first line, after any byte order mark and header, that starts at or after `begin`. It stops looking
  /// for that at `end`. Offsets are those of the decompressed text. An `end` other than `INT64_MAX` says that the file
  /// is not compressed, which spares a look at its start.
  LineReader(const FileInfo& file, const TextFormat& format, std::int64_t begin, std::int64_t end);

  /// Reads a stream that stands at `offset` in the text, and skips nothing.
  LineReader(FileInfo file, TextFormat format, std::unique_ptr<InputStream> stream, std::int64_t offset);

  /// At the start of the text, goes past any byte order mark and header.
  void skip_header();

  /// Goes forward to an offset, or to the end of a shorter text.
  void skip_to(std::int64_t offset);

  /// Up to `kRememberedBytes` of the text before the next line, or before the start of the last one.
  std::string_view text_before() const { return text_before(position()); }
  std::string_view text_before(std::int64_t offset) const;

  /// Up to as many of the text's first bytes, if it was read from there.
  std::string_view head() const { return head_; }

  /// Where the next line starts.
  std::int64_t position() const { return buffer_offset_ + static_cast<std::int64_t>(start_); }
  std::int64_t stored_position() const { return stream_->stored_position(); }

  /// Whether offsets are those of the file as it is stored.
  bool reads_stored_bytes() const { return reads_stored_bytes_; }

  /// The next line, as the file has it. Empty at the end of the file. It lasts until the next call.
  std::optional<std::string_view> next();

  /// Returns the next line in UTF-8. Throws for a line that is not in the format's encoding.
  std::optional<std::string_view> next_decoded();

  /// Whether the last line had an ending that more data could not change.
  bool line_was_ended() const { return line_was_ended_; }

 private:
  struct Ending {
    std::size_t line_end;
    std::size_t next_start;
  };

  void open_from_start();
  void open_at(std::int64_t offset);
  void skip_to_line_start(std::int64_t end);

  /// The first ending in the buffer that starts at or after `from`, if it is certain to be whole.
  std::optional<Ending> find_ending(std::size_t from);
  std::size_t longest_ending() const { return format_.delimiter ? format_.delimiter->size() : 2; }

  /// Drops what is before `start_` and need not be remembered, and reads more. Returns false at the end of the file.
  bool fill();
  void check_length(std::size_t length) const;

  /// Checks all that is buffered from `line` on at once, which is much quicker than line by line.
  void check_ahead(std::string_view line);

  FileInfo file_;
  TextFormat format_;
  std::unique_ptr<InputStream> stream_;
  std::vector<char> buffer_;
  std::string_view text_;  // The filled part of `buffer_`.
  std::string head_;
  std::int64_t buffer_offset_ = 0;
  std::size_t start_ = 0;
  bool at_end_ = false;
  bool line_was_ended_ = false;
  bool reads_stored_bytes_ = true;

  LineDecoder decoder_{format_.encoding};
  std::int64_t checked_end_ = 0;  // `check_ahead` has looked at the text up to this offset,
  std::int64_t valid_end_ = 0;    // and found it to be UTF-8 up to this one.

  // Where each byte next occurs, or the size of `text_`. Remembered so that a file that lacks one is searched once.
  std::optional<std::size_t> next_line_feed_;
  std::optional<std::size_t> next_carriage_return_;
};

}  // namespace millrace::detail

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "millrace/fs/input_stream.h"
#include "millrace/io/encoding.h"

namespace millrace {

/// Counts the line endings in the text. Here and below, a line ends in LF, CRLF or a lone CR.
std::int64_t count_lines(std::string_view text);

/// The size of the first line with its ending, or of all the text.
std::size_t size_of_first_line(std::string_view text);

/// The size of the lines that are certain to be whole.
std::size_t size_of_whole_lines(std::string_view text);

/// Cuts a text file into blocks of whole records, for others to parse.
class BlockReader {
 public:
  /// The size of the whole records at the start of some text.
  using Boundary = std::function<std::size_t(std::string_view)>;

  /// Gives the file's text decompressed, converted from `encoding` and without a byte order mark; `offset` is into that
  /// text, with the mark. What is said to be UTF-8 is not checked. Reading throws for an archive.
  BlockReader(FileInfo file, std::int64_t offset, std::string encoding = kUtf8);

  std::int64_t position() const { return position_; }
  std::int64_t stored_position() const { return stream_->stored_position(); }
  bool has_ended() const { return at_end_ && buffer_.empty(); }

  /// Returns at least this much of what comes next, unless the file ends or a pipe pauses first.
  std::string_view peek(std::size_t bytes);
  void skip(std::size_t bytes);

  /// Returns the next block. That is empty at the end, and while a pipe has no whole record. Throws for a record of
  /// over 256 MiB.
  std::string next(const Boundary& boundary);

 private:
  /// Starts to decompress and convert. That takes a look at the first bytes, so a pipe must be ready.
  void open_text();

  FileInfo file_;
  std::string encoding_;
  bool has_opened_text_ = false;
  std::unique_ptr<InputStream> stream_;
  std::string buffer_;
  std::int64_t position_ = 0;
  bool at_end_ = false;
};

}  // namespace millrace

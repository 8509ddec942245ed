#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include "io/line_reader.h"
#include "io/watch_cursor.h"
#include "millrace/fs/contents.h"

// Reading the text of files that others may append to, rename, truncate or replace at any moment.
namespace millrace::detail {

/// The file is not what the last look found. The next look will tell what became of it.
class FileChanged : public std::runtime_error {
 public:
  FileChanged() : std::runtime_error("the file changed while it was being read") {}
};

/// Reads on from a watched file's offset, and keeps that and the fingerprint up to date.
class WatchedText {
 public:
  /// This and `next` throw `FileChanged`, and `TruncatedFile` for a compressed file that is still being written.
  WatchedText(const std::string& path, const WatchedFile& file, const TextFormat& format);

  /// Whether it can go on reading that file, which it cannot once the file has moved or been read by another.
  bool is_at(const std::string& path, const WatchedFile& file) const;

  bool is_compressed() const { return is_compressed_; }
  std::int64_t position() const { return lines_->position(); }

  /// The next line, as the file has it. One that is not ended may stop within a character.
  std::optional<std::string_view> next();

  /// A whole line in UTF-8. If it is not in the encoding, this throws and names the line that starts at `offset`.
  std::string_view decode(std::string_view line, std::int64_t offset);

  bool line_was_ended() const { return lines_->line_was_ended(); }

  /// Moves the file's offset past the last line that `next` gave. Its fingerprint is then stale until `sign`.
  void consume(WatchedFile& file) const { file.offset = lines_->position(); }
  void sign(WatchedFile& file) const;

 private:
  /// The first line after an offset where the file was once taken to end, in the middle of a line.
  std::optional<std::string_view> next_after_old_end();

  FileInfo file_;
  TextFormat format_;
  LineDecoder decoder_{format_.encoding};
  bool is_compressed_ = false;
  std::unique_ptr<LineReader> lines_;
  bool is_at_old_end_ = false;
};

/// Answers questions about the text of one file. Each throws `FileChanged` if the file has gone. A compressed file has
/// no text at an offset that its valid data does not reach.
class TextProbe {
 public:
  explicit TextProbe(FileInfo file) : file_(std::move(file)) {}

  /// Returns as many of its first bytes as a fingerprint covers.
  const std::string& head();

  std::int64_t length() const { return tail_at(INT64_MAX).end; }

  /// The fingerprint of its text up to `offset`; nothing if it is shorter.
  std::optional<Fingerprint> fingerprint_at(std::int64_t offset);

  /// Whether its text starts with what is known of that file.
  bool starts_as(const WatchedFile& file);

  /// Whether all of its text is also the start of the other's.
  bool is_prefix_of(TextProbe& other);

 private:
  struct Tail {
    std::int64_t end = 0;
    std::uint64_t hash = 0;
  };

  /// Describes the bytes before `offset`, or before the end of the text if that comes first.
  Tail tail_at(std::int64_t offset) const;
  void read_up_to(std::int64_t offset, const std::function<void(const LineReader&)>& take) const;

  FileInfo file_;
  std::string head_;
  bool has_head_ = false;
};

}  // namespace millrace::detail

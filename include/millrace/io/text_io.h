#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "millrace/base/byte_size.h"
#include "millrace/io/encoding.h"
#include "millrace/io/file_write.h"

namespace millrace {

/// What separates and limits the records of a text file.
struct TextFormat {
  std::optional<std::string> delimiter{};  ///< By default a line ends in LF, CRLF or a lone CR.
  std::int64_t header_lines = 0;
  ByteSize longest_line = MiB(256);
  std::string encoding = kUtf8;
};

/// How `TextIO::read` follows files as they appear.
struct WatchOptions {
  Duration interval{1000};  ///< The time between listings of the pattern.

  /// Returns a line's event time, from its text. By default a line has the time at which it is read.
  std::function<Timestamp(std::string_view)> time_of{};

  /// With `time_of`, a line may be this far behind the latest of its own file.
  Duration max_out_of_order{};

  /// A file that has not grown for this long stops holding the watermark, and its last line needs no ending. By
  /// default a quiet file is waited for, since its writer may only be slow.
  std::optional<Duration> idle_after{};

  /// Promises that files are written elsewhere and moved in, so that one which has been read is not waited for.
  bool files_arrive_whole = false;
};

/// Reads and writes files as lines of text.
class TextIO {
 public:
  /// The transform that `TextIO::read` and `read_files` return.
  class Read : public LibraryTransform {
   public:
    Read(std::string pattern, SourceLine line) : LibraryTransform("ReadText", line), pattern_(std::move(pattern)) {}

    /// Lines end in this text, in place of LF, CRLF or a lone CR.
    [[nodiscard]] Read with_delimiter(std::string delimiter) const;

    /// The files' encoding, such as "windows-1252" or "UTF-16", from which lines are converted to UTF-8. With
    /// `kRawBytes`, lines are neither converted nor checked.
    [[nodiscard]] Read with_encoding(std::string encoding) const;

    /// Skips this many lines at the start of each file.
    [[nodiscard]] Read skip_header_lines(std::int64_t count) const;

    /// A longer line fails the job, before it can exhaust memory.
    [[nodiscard]] Read with_longest_line(ByteSize limit) const;

    /// The size of the pieces in which a file is dealt to the workers.
    [[nodiscard]] Read with_split_size(ByteSize size) const;

    /// A pattern that matches nothing is then no error.
    [[nodiscard]] Read allow_empty_match() const;

    /// Makes the collection unbounded: files are read as they appear, and again from where they ended if they grow. A
    /// file is known by its identity and contents, so each line counts once however its file is rotated.
    [[nodiscard]] Read watch_for_new_files(WatchOptions options = {}) const;

    PCollection<std::string> expand(const PBegin& pipeline) const;
    PCollection<std::string> expand(const PCollection<FileInfo>& files) const;

   private:
    std::string pattern_;
    TextFormat format_;
    ByteSize split_size_ = MiB(4);
    bool allow_empty_match_ = false;
    std::optional<WatchOptions> watch_;
  };

  using Write = FileWrite<detail::Lines>;

  /// The lines of the files that `pattern` matches (see `match_files`), without their endings. The pattern `-` is
  /// standard input. A line that is not UTF-8 fails the job.
  static Read read(std::string pattern, SourceLine line = SourceLine::current()) { return {std::move(pattern), line}; }

  /// Reads the lines of each file of a collection, as `read` does.
  static Read read_files(SourceLine line = SourceLine::current()) { return {"", line}; }

  /// Writes each element as a line, to files named like `PREFIX-00000-of-00003SUFFIX`. They appear only once the rest
  /// of the job has succeeded, and replace an earlier run's. Windowed or unbounded lines go to files for each window
  /// and pane. A stream's appear as checkpoints hold them, and replace nothing. The prefix `-` is standard output.
  static Write write(std::string prefix, SourceLine line = SourceLine::current()) {
    return {{"WriteText", line}, {std::move(prefix)}};
  }
};

}  // namespace millrace

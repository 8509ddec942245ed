#pragma once

#include <functional>
#include <string>
#include <utility>

#include "millrace/fs/compression.h"
#include "millrace/fs/file_system.h"
#include "millrace/io/file_write.h"

namespace millrace {

/// A whole file, as `FileIO::read_matches` gives it.
struct FileContents {
  std::string path;
  Bytes contents;
};

namespace detail {

struct MatchFiles {
  void process(const std::string& pattern, Output<FileInfo>& out) const;

  bool allow_empty = false;
};

struct ReadWholeFile {
  FileContents operator()(const FileInfo& file) const;

  ByteSize largest;
};

template <class Fn>
struct LinesFrom {
  template <class T>
  auto encoder(FileSink&) const {
    return [fn = to_line](const T& element, std::string& record) mutable { record = std::invoke(fn, element); };
  }

  Fn to_line;
};

}  // namespace detail

/// Finds files, reads them whole, and writes lines that a function makes.
class FileIO {
 public:
  /// The transform that `FileIO::match` returns.
  class Match : public LibraryTransform {
   public:
    Match(std::string pattern, SourceLine line) : LibraryTransform("MatchFiles", line), pattern_(std::move(pattern)) {}

    /// A pattern that matches nothing is then no error.
    [[nodiscard]] Match allow_empty_match() const;

    PCollection<FileInfo> expand(const PBegin& pipeline) const;

   private:
    std::string pattern_;
    bool allow_empty_ = false;
  };

  /// Emits the files that `pattern` matches, as `match_files` defines. The pattern `-` is standard input.
  static Match match(std::string pattern, SourceLine line = SourceLine::current()) {
    return {std::move(pattern), line};
  }

  /// Emits the files that a collection of patterns match. Any of the patterns may match nothing.
  static auto match_all(SourceLine line = SourceLine::current()) {
    return detail::elementwise<detail::ParDoPolicy>("MatchFiles", line, detail::MatchFiles{true});
  }

  /// Reads each file whole, and decompresses it. An archive is not unpacked. It takes `with_failures()`.
  static auto read_matches(ByteSize largest = GiB(1), SourceLine line = SourceLine::current()) {
    const auto read = [whole = detail::ReadWholeFile{largest}](const FileInfo& file, Output<FileContents>& out) {
      out.emit(whole(file));
    };
    return detail::elementwise<detail::ParDoPolicy>("ReadMatches", line, read);
  }

  /// Writes the line that `to_line` makes of each element. With `to_folder` or `partitioned_by`, the element also
  /// chooses where.
  template <class Fn>
  static FileWrite<detail::LinesFrom<Fn>> write(std::string prefix, Fn to_line,
                                                SourceLine line = SourceLine::current()) {
    return {{"WriteFiles", line}, {std::move(prefix)}, {std::move(to_line)}};
  }
};

}  // namespace millrace

#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "formats/fields.h"
#include "millrace/formats/read_rows.h"
#include "millrace/io/block_reader.h"

// How the text formats deal a file to the workers: one finds where records end, which is quick, and all parse.
namespace millrace::formats {

struct TextCutter {
  struct Start {
    Bytes layout{};
    std::int64_t line = 1;
  };

  /// Looks at the start of a file, and skips what comes before the rows. Throws if the file is unreadable.
  std::function<Start(const FileInfo&, BlockReader&)> begin;
  std::function<std::size_t(std::string_view text, const Bytes& layout)> boundary;

  /// If every line is a record, a large file can be entered anywhere, and even the cutting is shared.
  bool records_are_lines = false;
};

PCollection<detail::FilePiece> cut_text(const PCollection<FileInfo>& files, TextCutter cutter);

/// Finds the lines of a piece's bad rows, and so costs nothing while there are none.
class LineFinder {
 public:
  /// Within one piece, `offset` must not go back. `noun` is what the format calls a row's parts.
  BadInput bad_row(const detail::FilePiece& piece, std::size_t offset, std::string_view row, const BadValue& error,
                   std::string_view noun);

  /// As in "sales.csv, line 12".
  std::string place_of(const detail::FilePiece& piece, std::size_t offset);

 private:
  std::string path_;
  std::int64_t position_ = 0;
  std::int64_t line_ = 1;
};

}  // namespace millrace::formats

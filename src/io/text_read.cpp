#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <stdexcept>

#include "io/line_reader.h"
#include "millrace/fs/glob.h"
#include "millrace/io/text_io.h"
#include "millrace/transforms/sources.h"

namespace millrace {
namespace {

struct MatchFiles {
  void process(const Bytes&, Output<FileInfo>& out) const {
    const std::vector<FileInfo> files = match_files(pattern);
    if (files.empty() && !allow_empty) throw std::runtime_error(fmt::format("no file matches \"{}\"", pattern));
    for (const FileInfo& file : files) out.emit(file);
  }

  std::string pattern;
  bool allow_empty;
};

/// Positions are the offsets at which lines start. A file that must be read whole has the one position 0.
struct ReadLines {
  /// Files under /proc report no size, though they have lines.
  bool reads_whole(const FileInfo& file) const { return file.size == 0 || !detail::is_splittable(file, format); }

  OffsetRange initial_restriction(const FileInfo& file) const { return {0, reads_whole(file) ? 1 : file.size}; }
  std::vector<OffsetRange> split_restriction(const FileInfo&, const OffsetRange& all) const {
    return all.split(split_bytes);
  }

  void process(const FileInfo& file, OffsetTracker& tracker, Output<std::string>& out) const {
    const bool whole = reads_whole(file);
    if (whole && !tracker.try_claim(0)) return;
    detail::LineReader reader(file, format, tracker.restriction().begin, tracker.restriction().end);
    while (whole || tracker.try_claim(reader.position())) {
      const std::optional<std::string_view> line = reader.next();
      if (!line) return tracker.mark_done();
      out.emit(*line);
    }
  }

  TextFormat format;
  std::int64_t split_bytes;
};

}  // namespace

TextIO::Read TextIO::Read::with_delimiter(std::string delimiter) const {
  Read copy = *this;
  copy.format_.delimiter = std::move(delimiter);
  return copy;
}

TextIO::Read TextIO::Read::skip_header_lines(std::int64_t count) const {
  Read copy = *this;
  copy.format_.header_lines = count;
  return copy;
}

TextIO::Read TextIO::Read::with_longest_line(ByteSize limit) const {
  Read copy = *this;
  copy.format_.longest_line = limit;
  return copy;
}

TextIO::Read TextIO::Read::with_split_size(ByteSize size) const {
  Read copy = *this;
  copy.split_size_ = size;
  return copy;
}

TextIO::Read TextIO::Read::allow_empty_match() const {
  Read copy = *this;
  copy.allow_empty_match_ = true;
  return copy;
}

PCollection<std::string> TextIO::Read::expand(const PBegin& pipeline) const {
  if (format_.delimiter == "") builder_of(pipeline).refuse("the delimiter cannot be empty");
  if (format_.header_lines < 0) builder_of(pipeline).refuse("the number of header lines cannot be negative");
  const auto split_bytes = std::min<std::uint64_t>(split_size_.bytes, std::numeric_limits<std::int64_t>::max());
  return pipeline | Impulse() | named("Match", ParDo(MatchFiles{pattern_, allow_empty_match_})) |
         named("Read", ParDo(ReadLines{format_, static_cast<std::int64_t>(split_bytes)}));
}

}  // namespace millrace

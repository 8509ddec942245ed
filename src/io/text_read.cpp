#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <memory>
#include <stdexcept>

#include "io/line_reader.h"
#include "io/open_readers.h"
#include "io/standard_streams.h"
#include "io/watch_files.h"
#include "millrace/io/file_io.h"
#include "millrace/io/text_io.h"
#include "millrace/transforms/sources.h"

namespace millrace {
namespace {

void check_format(const graph::Builder& builder, const TextFormat& format) {
  if (format.delimiter == "") builder.refuse("the delimiter cannot be empty");
  if (format.header_lines < 0) builder.refuse("the number of header lines cannot be negative");
}

/// Positions are the offsets at which lines start.
struct ReadLines {
  /// Files under /proc report no size, though they have lines.
  bool is_read_in_order(const FileInfo& file) const { return file.size == 0 || !detail::is_splittable(file, format); }

  OffsetRange initial_restriction(const FileInfo& file) const {
    return {0, is_read_in_order(file) ? INT64_MAX : file.size};
  }
  std::vector<OffsetRange> split_restriction(const FileInfo& file, const OffsetRange& all) const {
    return is_read_in_order(file) ? std::vector{all} : all.split(split_bytes);
  }

  static std::int64_t restriction_size(const FileInfo& file, const OffsetRange& range) {
    return range.end == INT64_MAX ? file.size : range.end - range.begin;
  }

  void process(const FileInfo& file, OffsetTracker& tracker, Output<std::string>& out) const {
    const OffsetRange range = tracker.restriction();
    std::unique_ptr<detail::LineReader> reader =
        readers->open(file.path, range.begin, file, format, range.begin, range.end);
    while (tracker.try_claim(reader->position())) {
      const std::optional<std::string_view> line = reader->next();
      if (!line) return tracker.mark_done();
      if (range.end == INT64_MAX) tracker.note_work_done(reader->stored_position());
      out.emit(*line);
    }
    if (is_read_in_order(file)) readers->keep(file.path, std::move(reader));
  }

  TextFormat format;
  std::int64_t split_bytes;
  std::shared_ptr<detail::OpenReaders<detail::LineReader>> readers =
      std::make_shared<detail::OpenReaders<detail::LineReader>>();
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

TextIO::Read TextIO::Read::watch_for_new_files(WatchOptions options) const {
  Read copy = *this;
  copy.watch_ = std::move(options);
  return copy;
}

PCollection<std::string> TextIO::Read::expand(const PBegin& pipeline) const {
  check_format(builder_of(pipeline), format_);
  if (pattern_ == kStandardStream) {
    if (format_.delimiter) builder_of(pipeline).refuse("standard input is read only as lines");
    return detail::read_standard_input(pipeline | Impulse(), format_.header_lines, watch_);
  }
  if (watch_)
    return detail::watch_files(pipeline | Impulse().for_source(SourceIdentity::watched_files()), pattern_, format_,
                               *watch_);
  const FileIO::Match match = FileIO::match(pattern_);
  return expand((allow_empty_match_ ? match.allow_empty_match() : match).expand(pipeline));
}

PCollection<std::string> TextIO::Read::expand(const PCollection<FileInfo>& files) const {
  check_format(builder_of(files), format_);
  if (watch_) builder_of(files).refuse("only a pattern can be watched");
  const auto split_bytes = std::min<std::uint64_t>(split_size_.bytes, std::numeric_limits<std::int64_t>::max());
  return files | named("Read", ParDo(ReadLines{format_, static_cast<std::int64_t>(split_bytes)}));
}

}  // namespace millrace

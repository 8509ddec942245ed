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
  try {
    if (format.encoding != kRawBytes) check_encoding(format.encoding);
  } catch (const std::invalid_argument& error) {
    builder.refuse(error.what());
  }
}

/// Positions are the offsets at which lines start.
struct ReadLines {
  static constexpr bool kPlacesItsErrors = true;

  /// A file that is read in order has no end that is known. Finding out whether a file is compressed takes a read, so
  /// one that is too small to be split is left to its reader.
  OffsetRange initial_restriction(const FileInfo& file) const {
    const bool is_split = file.size > split_bytes && detail::is_splittable(format) && can_enter_anywhere(file, kUtf8);
    return {0, is_split ? file.size : INT64_MAX};
  }
  std::vector<OffsetRange> split_restriction(const FileInfo&, const OffsetRange& all) const {
    return all.end == INT64_MAX ? std::vector{all} : all.split(split_bytes);
  }

  /// The range of a file that is read in order is open-ended, and so is never cut.
  static auto cut_restriction(const FileInfo&, const OffsetRange& rest, double fraction) { return rest.cut(fraction); }

  static std::int64_t restriction_size(const FileInfo& file, const OffsetRange& range) {
    return range.end == INT64_MAX ? file.size : range.end - range.begin;
  }

  void process(const FileInfo& file, OffsetTracker& tracker, Output<std::string>& out) const {
    const OffsetRange range = tracker.restriction();
    if (range.end != INT64_MAX && !detail::has_plain_line_endings(format.encoding)) {
      throw std::runtime_error(fmt::format(
          "{} was begun in another encoding than {}. Remove the checkpoint folder, and run the job from the start",
          file.path, format.encoding));
    }
    std::unique_ptr<detail::LineReader> reader =
        readers->open(file.path, range.begin, file, format, range.begin, range.end);
    const auto find_place = [&](std::size_t emitted_since) { return place_of(file, *reader, emitted_since); };
    bool has_ended = false;
    out.emit_traced(find_place, [&] { has_ended = read(file, *reader, tracker, out); });
    if (range.end == INT64_MAX && !has_ended) readers->keep(file.path, std::move(reader));
  }

  /// Returns whether the file has ended.
  static bool read(const FileInfo& file, detail::LineReader& reader, OffsetTracker& tracker, Output<std::string>& out) {
    const bool is_read_in_order = tracker.restriction().end == INT64_MAX;
    // Lines that were appended since the file was matched are not this job's. Files under /proc report no size.
    const std::int64_t end = reader.reads_stored_bytes() && file.size > 0 ? file.size : INT64_MAX;
    while (tracker.try_claim(reader.position())) {
      const std::optional<std::string_view> line = reader.position() < end ? reader.next_decoded() : std::nullopt;
      if (!line) {
        tracker.mark_done();
        return true;
      }
      if (is_read_in_order) tracker.note_work_done(reader.stored_position());
      out.emit(*line);
    }
    return false;
  }

  std::string place_of(const FileInfo& file, const detail::LineReader& reader, std::size_t lines_since) const {
    const auto lines_back = static_cast<std::int64_t>(lines_since) + 1;
    // Lines are counted from the start of the file, which must not hold up the error for long.
    if (std::cmp_greater(reader.position(), GiB(1).bytes))
      return fmt::format("{}, {} lines before byte {}", file.path, lines_back, reader.position());
    return fmt::format("{}, line {}", file.path, detail::line_number_at(file, format, reader.position()) - lines_back);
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

TextIO::Read TextIO::Read::with_encoding(std::string encoding) const {
  Read copy = *this;
  copy.format_.encoding = std::move(encoding);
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
    return detail::read_standard_input(pipeline | Impulse(), format_, watch_);
  }
  if (watch_) {
    if (!detail::has_plain_line_endings(format_.encoding))
      builder_of(pipeline).refuse(
          fmt::format("files in {} cannot be watched; convert them to UTF-8", format_.encoding));
    return detail::watch_files(pipeline | Impulse().for_source(SourceIdentity::watched_files()), pattern_, format_,
                               *watch_);
  }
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

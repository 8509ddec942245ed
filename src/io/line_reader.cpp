#include "io/line_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "base/byte_order_mark.h"
#include "io/text_stream.h"

namespace millrace::detail {
namespace {

using std::string_view_literals::operator""sv;

constexpr std::size_t kBufferBytes = std::size_t{64} << 10U;

std::size_t find_byte(std::string_view text, char byte, std::size_t from, std::optional<std::size_t>& known) {
  if (!known || *known < from) known = std::min(text.find(byte, from), text.size());
  return *known;
}

}  // namespace

bool is_splittable(const TextFormat& format) {
  const std::string_view delimiter = format.delimiter ? *format.delimiter : ""sv;
  for (std::size_t length = 1; length < delimiter.size(); ++length) {
    if (delimiter.ends_with(delimiter.substr(0, length))) return false;
  }
  return has_plain_line_endings(format.encoding);
}

std::int64_t line_number_at(const FileInfo& file, TextFormat format, std::int64_t offset) {
  format.header_lines = 0;
  LineReader reader(file, format, 0, INT64_MAX);
  std::int64_t line = 1;
  while (reader.position() < offset && reader.next()) ++line;
  return line;
}

LineReader::LineReader(const FileInfo& file, const TextFormat& format, std::int64_t begin, std::int64_t end)
    : file_(file), format_(format), buffer_(kBufferBytes) {
  // Only the start of the file says where its first line is.
  if (end == INT64_MAX || format.header_lines > 0 ||
      begin < static_cast<std::int64_t>(kByteOrderMark.size() + longest_ending())) {
    open_from_start();
    skip_header();
    const bool can_seek = reads_stored_bytes_ && is_splittable(format);
    while (!can_seek && position() < begin && next()) {
    }
    if (!can_seek || position() >= begin) return;
  }
  // A line starts at `begin` if an ending stops just before it.
  const auto look_behind = static_cast<std::int64_t>(format.delimiter ? format.delimiter->size() : 1);
  open_at(std::max(begin - look_behind, position()));
  skip_to_line_start(end);
}

LineReader::LineReader(FileInfo file, TextFormat format, std::unique_ptr<InputStream> stream, std::int64_t offset)
    : file_(std::move(file)),
      format_(std::move(format)),
      stream_(std::move(stream)),
      buffer_(kBufferBytes),
      buffer_offset_(offset) {}

void LineReader::open_from_start() {
  Contents contents = open_contents(file_);
  refuse_archive(contents, file_.path);
  const bool is_converted_whole = !has_plain_line_endings(format_.encoding);
  reads_stored_bytes_ = contents.compression == Compression::kNone && !is_converted_whole;
  stream_ = std::move(contents.stream);
  if (is_converted_whole) stream_ = transcoded(std::move(stream_), format_.encoding, file_.path);
}

void LineReader::open_at(std::int64_t offset) {
  stream_ = open_stored(file_, static_cast<std::uint64_t>(offset));
  text_ = {};
  buffer_offset_ = offset;
  start_ = 0;
  at_end_ = false;
  next_line_feed_.reset();
  next_carriage_return_.reset();
}

void LineReader::skip_header() {
  while (text_.size() < 4 && fill()) {
  }
  // A tiny file has been read to its end by now, but its lines must still be seen to have their endings.
  at_end_ = false;
  if (format_.encoding != kRawBytes) {
    start_ = size_of_byte_order_mark(text_, file_.path);
    if (!format_.delimiter) refuse_unmarked_utf16(text_, file_.path);
  }
  for (std::int64_t skipped = 0; skipped < format_.header_lines && next(); ++skipped) {
  }
}

void LineReader::skip_to(std::int64_t offset) {
  while (buffer_offset_ + std::ssize(text_) < offset) {
    start_ = text_.size();
    if (!fill()) return;
  }
  start_ = static_cast<std::size_t>(offset - buffer_offset_);
}

std::string_view LineReader::text_before(std::int64_t offset) const {
  const auto end = static_cast<std::size_t>(offset - buffer_offset_);
  const std::size_t size = std::min(end, kRememberedBytes);
  return text_.substr(end - size, size);
}

void LineReader::skip_to_line_start(std::int64_t end) {
  while (true) {
    if (const std::optional<Ending> ending = find_ending(start_)) {
      start_ = ending->next_start;
      return;
    }
    if (at_end_) break;
    start_ = text_.size() - std::min(longest_ending() - 1, text_.size() - start_);
    if (position() >= end) return;
    fill();
  }
  start_ = text_.size();
}

std::optional<std::string_view> LineReader::next() {
  for (std::size_t searched = 0;; fill()) {
    std::optional<Ending> ending = find_ending(start_ + searched);
    if (!ending && at_end_) {
      if (start_ == text_.size()) return std::nullopt;
      ending = {text_.size(), text_.size()};
    }
    if (ending) {
      const std::string_view line(text_.data() + start_, ending->line_end - start_);
      check_length(line.size());
      line_was_ended_ = !at_end_;
      start_ = ending->next_start;
      return line;
    }
    const std::size_t length = text_.size() - start_;
    searched = length - std::min(longest_ending() - 1, length);
    check_length(searched);
    check_held_bytes(length, buffer_offset_ + std::ssize(text_), *stream_, file_.path);
  }
}

std::optional<std::string_view> LineReader::next_decoded() {
  const std::int64_t line_start = position();
  const std::optional<std::string_view> line = next();
  if (!line || position() <= valid_end_) return line;
  if (decoder_.only_checks() && position() > checked_end_) check_ahead(*line);
  if (position() <= valid_end_) return line;
  const std::optional<std::string_view> decoded = decoder_.decode(*line);
  if (!decoded) throw decoder_.refusal(file_.path, line_number_at(file_, format_, line_start));
  return decoded;
}

void LineReader::check_ahead(std::string_view line) {
  std::string_view ahead = text_.substr(static_cast<std::size_t>(line.data() - text_.data()));
  checked_end_ = buffer_offset_ + std::ssize(text_);
  // The buffer may end within a character, but never does so after a byte of ASCII.
  std::int64_t end = checked_end_;
  for (; !ahead.empty() && static_cast<unsigned char>(ahead.back()) >= 0x80U; --end) ahead.remove_suffix(1);
  if (is_utf8(ahead)) valid_end_ = end;
}

std::optional<LineReader::Ending> LineReader::find_ending(std::size_t from) {
  if (format_.delimiter) {
    const std::size_t at = text_.find(*format_.delimiter, from);
    return at == std::string_view::npos ? std::nullopt : std::optional(Ending{at, at + format_.delimiter->size()});
  }
  const std::size_t feed = find_byte(text_, '\n', from, next_line_feed_);
  const std::size_t carriage = find_byte(text_, '\r', from, next_carriage_return_);
  if (feed < carriage) return Ending{feed, feed + 1};
  if (carriage == text_.size()) return std::nullopt;
  // An LF may yet follow a CR that ends the buffer.
  if (carriage + 1 == text_.size()) return at_end_ ? std::optional(Ending{carriage, carriage + 1}) : std::nullopt;
  return Ending{carriage, feed == carriage + 1 ? feed + 1 : carriage + 1};
}

bool LineReader::fill() {
  const std::size_t dropped = start_ - std::min(start_, kRememberedBytes);
  const std::size_t kept = text_.size() - dropped;
  if (dropped != 0) std::memmove(buffer_.data(), buffer_.data() + dropped, kept);
  if (2 * kept > buffer_.size()) buffer_.resize(2 * buffer_.size());
  buffer_offset_ += static_cast<std::int64_t>(dropped);
  start_ -= dropped;
  // The remembered text must stay whole even if reading throws.
  text_ = {buffer_.data(), kept};

  const std::size_t count = stream_->read(std::span(buffer_).subspan(kept));
  text_ = {buffer_.data(), kept + count};
  if (buffer_offset_ == 0) head_ = text_.substr(0, kRememberedBytes);
  next_line_feed_.reset();
  next_carriage_return_.reset();
  at_end_ = count == 0;
  return !at_end_;
}

void LineReader::check_length(std::size_t length) const {
  if (length <= format_.longest_line.bytes) return;
  throw std::runtime_error(
      fmt::format("{} has a line of more than {} bytes, at byte {}; check the delimiter, or raise "
                  "with_longest_line",
                  file_.path, format_.longest_line.bytes, position()));
}

}  // namespace millrace::detail

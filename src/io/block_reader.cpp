#include "millrace/io/block_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "io/text_stream.h"

namespace millrace {

std::int64_t count_lines(std::string_view text) {
  if (text.empty()) return 0;
  std::int64_t count = text.back() == '\n' || text.back() == '\r' ? 1 : 0;
  // Counting in bytes, with no branch, lets the compiler do 16 at a time.
  constexpr std::size_t kRun = 240;
  for (std::size_t start = 0; start + 1 < text.size(); start += kRun) {
    const std::size_t end = std::min(start + kRun, text.size() - 1);
    std::uint8_t in_run = 0;
    for (std::size_t i = start; i < end; ++i)
      in_run += static_cast<std::uint8_t>(static_cast<int>(text[i] == '\n') |
                                          (static_cast<int>(text[i] == '\r') & static_cast<int>(text[i + 1] != '\n')));
    count += in_run;
  }
  return count;
}

std::size_t size_of_first_line(std::string_view text) {
  // The search goes in short stretches, so that text with only one kind of ending is not searched to its end for the
  // other.
  constexpr std::size_t kStretch = 512;
  for (std::size_t start = 0; start < text.size(); start += kStretch) {
    const std::string_view stretch = text.substr(start, kStretch);
    const std::size_t feed = stretch.find('\n');
    const std::size_t end = std::min(feed, stretch.substr(0, feed).find('\r'));
    if (end != std::string_view::npos) return start + end + (text.substr(start + end).starts_with("\r\n") ? 2 : 1);
  }
  return text.size();
}

std::size_t size_of_whole_lines(std::string_view text) {
  // An LF may yet follow a CR that ends the text.
  return text.substr(0, text.size() - (text.ends_with('\r') ? 1 : 0)).find_last_of("\r\n") + 1;
}

BlockReader::BlockReader(FileInfo file, std::int64_t offset, std::string encoding)
    : file_(std::move(file)), encoding_(std::move(encoding)) {
  has_opened_text_ = offset > 0 && can_enter_anywhere(file_, encoding_);
  position_ = has_opened_text_ ? offset : 0;
  stream_ = open_stored(file_, static_cast<std::uint64_t>(position_));
  while (position_ < offset && !peek(std::size_t{1} << 20U).empty())
    skip(std::min(buffer_.size(), static_cast<std::size_t>(std::max<std::int64_t>(offset - position_, 0))));
}

void BlockReader::open_text() {
  Contents contents = open_contents(std::move(stream_), file_.path);
  stream_ = std::move(contents.stream);
  detail::refuse_archive(contents, file_.path);
  if (encoding_ != kRawBytes) stream_ = detail::transcoded(std::move(stream_), encoding_, file_.path);
  has_opened_text_ = true;
}

std::string_view BlockReader::peek(std::size_t bytes) {
  constexpr std::int64_t kLeastAtOnce = std::int64_t{4} << 10U;
  constexpr std::int64_t kMostAtOnce = std::int64_t{1} << 20U;
  // Parsers pad a block so that they can read past its end, which should not make them copy it.
  constexpr std::size_t kRoomForPadding = 128;
  while (buffer_.size() < bytes && !at_end_ && stream_->is_ready()) {
    if (!has_opened_text_) open_text();
    const std::size_t had = buffer_.size();
    const std::int64_t reached = position_ + std::ssize(buffer_);
    check_held_bytes(had, reached, *stream_, file_.path);
    // Clearing much more room than a small file needs would take longer than reading it.
    const std::int64_t room = std::clamp(std::max(file_.size, reached), kLeastAtOnce, kMostAtOnce);
    const std::size_t size = std::min(bytes, had + static_cast<std::size_t>(room));
    buffer_.reserve(size + kRoomForPadding);
    buffer_.resize(size);
    buffer_.resize(had + stream_->read(std::span(buffer_).subspan(had)));
    at_end_ = buffer_.size() == had;
  }
  if (position_ == 0 && encoding_ != kRawBytes) {
    const std::size_t mark = detail::size_of_byte_order_mark(buffer_, file_.path);
    detail::refuse_unmarked_utf16(buffer_, file_.path);
    skip(mark);
  }
  return buffer_;
}

void BlockReader::skip(std::size_t bytes) {
  buffer_.erase(0, bytes);
  position_ += static_cast<std::int64_t>(bytes);
}

std::string BlockReader::next(const Boundary& boundary) {
  constexpr std::size_t kBlockBytes = std::size_t{256} << 10U;
  constexpr std::size_t kLongestRecord = std::size_t{256} << 20U;
  for (std::size_t wanted = kBlockBytes;; wanted *= 2) {
    const std::string_view text = peek(wanted);
    const std::size_t size = at_end_ ? text.size() : boundary(text);
    if (size > 0 || at_end_ || text.size() + 3 < wanted) {
      if (size == 0) return "";
      std::string block = std::exchange(buffer_, std::string(text.substr(size)));
      block.resize(size);
      position_ += static_cast<std::int64_t>(size);
      return block;
    }
    if (wanted >= kLongestRecord) {
      throw std::runtime_error(
          fmt::format("{} has a record of over 256 MiB, at byte {}; look there for a quote that is never closed",
                      name_for_errors(file_.path), position_));
    }
  }
}

}  // namespace millrace

#include "connectors/parquet/page_stream.h"

#include <parquet/column_reader.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace millrace::formats {

PageStream::PageStream(ArrowInput& file, std::vector<arrow::io::ReadRange> ranges, std::int64_t least_read,
                       arrow::MemoryPool* pool)
    : file_(file),
      ranges_(std::move(ranges)),
      least_read_(least_read),
      buffer_(check(arrow::AllocateResizableBuffer(0, pool))) {
  std::ranges::reverse(ranges_);
  for (const arrow::io::ReadRange& range : ranges_) unread_ += range.length;
}

arrow::Result<std::string_view> PageStream::Peek(std::int64_t bytes) {
  ARROW_RETURN_NOT_OK(hold(bytes));
  return held_.substr(0, static_cast<std::size_t>(bytes));
}

arrow::Result<std::shared_ptr<arrow::Buffer>> PageStream::Read(std::int64_t bytes) {
  const bool is_wanted = !std::exchange(passes_over_, false);
  if (is_wanted) ARROW_RETURN_NOT_OK(hold(bytes));
  const std::string_view taken = held_.substr(0, static_cast<std::size_t>(bytes));
  held_.remove_prefix(taken.size());
  position_ += bytes;
  if (is_wanted) return std::make_shared<arrow::Buffer>(taken);
  for (bytes -= std::ssize(taken); bytes > 0 && unread_ > 0;) bytes -= take_range(bytes).length;
  return std::make_shared<arrow::Buffer>(std::string_view());
}

arrow::Result<std::int64_t> PageStream::Read(std::int64_t bytes, void* out) {
  ARROW_ASSIGN_OR_RAISE(const std::shared_ptr<arrow::Buffer> lent, Read(bytes));
  std::copy_n(lent->data(), lent->size(), static_cast<std::uint8_t*>(out));
  return lent->size();
}

arrow::Status PageStream::hold(std::int64_t bytes) {
  std::int64_t size = std::ssize(held_);
  if (size >= bytes || unread_ == 0) return arrow::Status::OK();
  // The look at the next page's header then needs no read of its own.
  const std::int64_t wanted = std::min(std::max(bytes + parquet::kDefaultPageHeaderSize, least_read_), size + unread_);
  if (size > 0) std::memmove(buffer_->mutable_data(), held_.data(), held_.size());
  held_ = {};
  if (wanted > buffer_->size()) ARROW_RETURN_NOT_OK(buffer_->Resize(wanted));
  while (size < wanted) {
    const arrow::io::ReadRange range = take_range(wanted - size);
    ARROW_RETURN_NOT_OK(file_.Seek(range.offset));
    ARROW_ASSIGN_OR_RAISE(const std::int64_t count, file_.Read(range.length, buffer_->mutable_data() + size));
    if (count < range.length) return arrow::Status::IOError("the file ends within a page");
    size += count;
  }
  held_ = {buffer_->data_as<char>(), static_cast<std::size_t>(size)};
  return arrow::Status::OK();
}

arrow::io::ReadRange PageStream::take_range(std::int64_t bytes) {
  while (ranges_.back().length == 0) ranges_.pop_back();
  arrow::io::ReadRange& first = ranges_.back();
  const arrow::io::ReadRange taken{first.offset, std::min(bytes, first.length)};
  first.offset += taken.length;
  first.length -= taken.length;
  unread_ -= taken.length;
  return taken;
}

}  // namespace millrace::formats

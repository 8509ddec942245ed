#include "state/view_pages.h"

#include <algorithm>
#include <iterator>

namespace millrace::state {

void ViewPages::append(std::string_view items, std::size_t count, SpillWriter& file, std::uint32_t hash) {
  constexpr std::size_t kSegmentBytes = std::size_t{1} << 20U;
  if (pages_.empty() || is_last_page_full()) {
    if (pages_.size() >= most_pages_) join_pages();
    pages_.push_back({end_offset(), size_, hash});
  }
  buffer_.append(items);
  size_ += count;
  if (buffer_.size() >= kSegmentBytes) flush(file);
}

bool ViewPages::is_last_page_full() const {
  // A look-up decodes a whole page, and an item takes time and room even if its encoding takes none.
  constexpr std::size_t kBytesPerItem = 8;
  const Page& page = pages_.back();
  return (end_offset() - page.offset) + (kBytesPerItem * (size_ - page.first_item)) >= page_bytes_;
}

void ViewPages::join_pages() {
  const std::size_t kept = (pages_.size() + 1) / 2;
  for (std::size_t page = 0; page < kept; ++page) pages_[page] = pages_[2 * page];
  pages_.resize(kept);
  page_bytes_ *= 2;
}

void ViewPages::flush(SpillWriter& file) {
  if (buffer_.empty()) return;
  file.append(buffer_);
  segments_.push_back({flushed_, file.finish()});
  flushed_ += buffer_.size();
  std::string().swap(buffer_);
}

std::size_t ViewPages::page_of(std::size_t index) const {
  return static_cast<std::size_t>(std::ranges::upper_bound(pages_, index, {}, &Page::first_item) - pages_.begin()) - 1;
}

stage::ItemRange ViewPages::read(std::size_t page, std::string& bytes) const {
  const Page& start = pages_.at(page);
  const Page end = page + 1 < pages_.size() ? pages_[page + 1] : Page{flushed_, size_, 0};
  bytes.clear();
  for (std::uint64_t offset = start.offset; offset < end.offset; offset = start.offset + bytes.size()) {
    const Segment& segment = *std::prev(std::ranges::upper_bound(segments_, offset, {}, &Segment::offset));
    const std::uint64_t stop = std::min(end.offset, segment.offset + segment.bytes.size);
    segment.bytes.part(offset - segment.offset, stop - offset).read(bytes);
  }
  return {start.first_item, end.first_item - start.first_item};
}

stage::ItemRange ViewPages::pages_with(std::uint32_t hash) const {
  auto [first, end] = std::ranges::equal_range(pages_, hash, {}, &Page::first_hash);
  // The page before the first that starts with this hash may end with it.
  if (first != pages_.begin()) --first;
  return {static_cast<std::size_t>(first - pages_.begin()), static_cast<std::size_t>(end - first)};
}

}  // namespace millrace::state

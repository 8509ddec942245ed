#include "fs/free_ranges.h"

#include <algorithm>
#include <iterator>

namespace millrace {

void FreeRanges::add(FileRange range) {
  if (const auto after = size_by_offset_.find(range.end()); after != size_by_offset_.end()) {
    range.size += after->second;
    erase({after->first, after->second});
  }
  if (const auto after = size_by_offset_.lower_bound(range.offset); after != size_by_offset_.begin()) {
    const FileRange before{std::prev(after)->first, std::prev(after)->second};
    if (before.end() == range.offset) {
      range = {before.offset, before.size + range.size};
      erase(before);
    }
  }
  insert(range);
}

std::optional<FileRange> FreeRanges::take(std::uint64_t size) {
  const auto found = sizes_and_offsets_.lower_bound({size, 0});
  if (found == sizes_and_offsets_.end()) return std::nullopt;
  return take_start({found->second, found->first}, size);
}

FileRange FreeRanges::take_from_longest(std::uint64_t most) {
  const auto [size, offset] = *sizes_and_offsets_.rbegin();
  return take_start({offset, size}, std::min(size, most));
}

FileRange FreeRanges::take_start(FileRange range, std::uint64_t size) {
  erase(range);
  if (size < range.size) insert({range.offset + size, range.size - size});
  return {range.offset, size};
}

void FreeRanges::insert(FileRange range) {
  size_by_offset_.emplace(range.offset, range.size);
  sizes_and_offsets_.emplace(range.size, range.offset);
  bytes_ += range.size;
}

void FreeRanges::erase(FileRange range) {
  size_by_offset_.erase(range.offset);
  sizes_and_offsets_.erase({range.size, range.offset});
  bytes_ -= range.size;
}

}  // namespace millrace

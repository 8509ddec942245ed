#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>

namespace millrace {

struct FileRange {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;

  std::uint64_t end() const { return offset + size; }
};

/// Parts of a file that are not in use. Neighbours are joined.
class FreeRanges {
 public:
  void add(FileRange range);

  /// Takes the start of the smallest range that is long enough, so that long ones stay whole.
  std::optional<FileRange> take(std::uint64_t size);

  /// Takes up to `most` bytes of the longest range. There must be one.
  FileRange take_from_longest(std::uint64_t most);

  std::uint64_t bytes() const { return bytes_; }

 private:
  void insert(FileRange range);
  void erase(FileRange range);
  FileRange take_start(FileRange range, std::uint64_t size);

  std::map<std::uint64_t, std::uint64_t> size_by_offset_;
  std::set<std::pair<std::uint64_t, std::uint64_t>> sizes_and_offsets_;
  std::uint64_t bytes_ = 0;
};

}  // namespace millrace

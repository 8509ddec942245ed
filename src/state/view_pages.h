#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "fs/spill_file.h"
#include "millrace/stage/stored_view.h"

namespace millrace::state {

/// Encoded items that are appended once and then only read. A directory in memory says where each page starts. When
/// that is full, neighbouring pages are joined, so any number of items takes bounded memory.
///
/// One thread at a time appends. After the last `flush`, any thread may read.
class ViewPages final : public stage::StoredItems {
 public:
  explicit ViewPages(std::size_t most_directory_bytes) : most_pages_(most_directory_bytes / sizeof(Page)) {}

  /// The items stay on one page. To use `pages_with`, append in the order of the hashes.
  void append(std::string_view items, std::size_t count, SpillWriter& file, std::uint32_t hash = 0);
  void flush(SpillWriter& file);

  std::size_t buffered_bytes() const { return buffer_.size(); }
  std::size_t directory_bytes() const { return (pages_.size() * sizeof(Page)) + (segments_.size() * sizeof(Segment)); }

  std::size_t size() const override { return size_; }
  std::size_t page_count() const override { return pages_.size(); }
  std::size_t page_of(std::size_t index) const override;
  stage::ItemRange read(std::size_t page, std::string& bytes) const override;

  /// The pages that may have items with this hash.
  stage::ItemRange pages_with(std::uint32_t hash) const;

 private:
  // Offsets count all the bytes that were appended.
  struct Page {
    std::uint64_t offset;
    std::size_t first_item;
    std::uint32_t first_hash;
  };
  struct Segment {
    std::uint64_t offset;
    Extent bytes;
  };

  std::uint64_t end_offset() const { return flushed_ + buffer_.size(); }
  bool is_last_page_full() const;
  void join_pages();

  std::size_t most_pages_;
  std::size_t page_bytes_ = 4096;
  std::vector<Page> pages_;
  std::vector<Segment> segments_;
  std::string buffer_;
  std::uint64_t flushed_ = 0;
  std::size_t size_ = 0;
};

}  // namespace millrace::state

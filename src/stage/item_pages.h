#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "fs/spill_file.h"
#include "millrace/stage/grouping.h"

namespace millrace::stage {

/// Bytes on disk, in pages that each hold some whole items.
class ItemPages final : public EncodedPages {
 public:
  std::size_t page_count() const override { return pages_.size(); }
  std::size_t value_count() const override { return item_count_; }

  std::size_t read(std::size_t page, std::string& bytes) const override {
    bytes.clear();
    pages_.at(page).bytes.read(bytes);
    return pages_[page].count;
  }

  void add_page(Extent bytes, std::size_t count) {
    pages_.push_back({std::move(bytes), count});
    item_count_ += count;
  }

 private:
  struct Page {
    Extent bytes;
    std::size_t count;
  };

  std::vector<Page> pages_;
  std::size_t item_count_ = 0;
};

class ItemPageWriter {
 public:
  ItemPageWriter(SpillWriter& file, std::size_t page_bytes) : file_(file), page_bytes_(page_bytes) {}

  /// Returns where to append one more item.
  Encoder& next_item() {
    // Decoded, an item takes room even if its encoding takes none.
    if (page_.size() + (count_ * sizeof(std::string)) >= page_bytes_) end_page();
    ++count_;
    return page_;
  }

  ItemPages finish() && {
    if (count_ != 0) end_page();
    return std::move(pages_);
  }

 private:
  void end_page() {
    file_.append(page_.bytes());
    pages_.add_page(file_.finish(), std::exchange(count_, 0));
    page_.clear();
  }

  SpillWriter& file_;
  std::size_t page_bytes_;
  ItemPages pages_;
  Encoder page_;
  std::size_t count_ = 0;
};

}  // namespace millrace::stage

#include "connectors/kinesis/page_store.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "connectors/kinesis/pace.h"

namespace millrace::kinesis {
namespace {

// A smaller reply has memory of its own. A larger one has a buffer that as a rule never needs to grow.
constexpr std::size_t kSmallestInBuffer = std::size_t{64} << 10U;
constexpr std::size_t kBufferCapacity = std::size_t{4} << 20U;

/// Lets the system have the memory well past the end of `text`, which an earlier and longer reply may have used. So a
/// buffer costs about what it holds, whatever its capacity.
void release_unused(std::string& text) {
  static const auto page_size = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t kept = std::min(text.size() + text.size() / 8 + 1, text.capacity());
  void* unused = text.data() + kept;
  std::size_t size = text.capacity() - kept;
  if (std::align(page_size, page_size, unused, size) != nullptr)
    madvise(unused, size - size % page_size, MADV_DONTNEED);
}

}  // namespace

bool PageStore::has_room(std::size_t coming) const {
  const auto fits = [coming](std::size_t used, std::size_t limit) {
    return used + coming == 0 || used + coming < limit;
  };
  return options_.storage_level == StorageLevel::kMemoryOnly ? fits(in_memory_, memory_buffer_of(options_))
                                                             : fits(on_disk_, options_.disk_buffer.bytes);
}

Page PageStore::spare(std::size_t expected_bytes) {
  Page page;
  if (expected_bytes < kSmallestInBuffer) return page;
  detail::Lock lock(sparing_);
  if (!spares_.empty()) {
    page = std::move(spares_.back());
    spares_.pop_back();
    spare_bytes_ -= std::max(page.size(), kSmallestInBuffer);
  }
  lock.unlock();
  if (page.bytes.capacity() < kBufferCapacity) page.bytes.reserve(kBufferCapacity);
  if (page.bytes.size() > expected_bytes) {
    page.bytes.resize(expected_bytes);
    release_unused(page.bytes);
  }
  return page;
}

void PageStore::recycle(Page& page) {
  Page spare{std::move(page.bytes), std::move(page.entries)};
  if (spare.bytes.capacity() < kBufferCapacity) return;
  detail::Lock lock(sparing_);
  if (spare_bytes_ <= memory_buffer_of(options_)) {
    spare_bytes_ += std::max(spare.size(), kSmallestInBuffer);
    spares_.push_back(std::move(spare));
    return;
  }
  lock.unlock();
  spare.bytes.clear();
  release_unused(spare.bytes);
}

PageStore::Stored::Stored(PageStore& store, Page page)
    : store_(store),
      page_(std::move(page)),
      size_(page_.entries.empty() ? 0 : page_.size()),
      text_bytes_(page_.bytes.size()) {
  const StreamOptions& options = store.options_;
  const bool fits_in_memory =
      options.storage_level != StorageLevel::kDiskOnly && store.in_memory_ + size_ <= memory_buffer_of(options);
  const bool spills = size_ > 0 && !fits_in_memory && options.storage_level != StorageLevel::kMemoryOnly;
  if (spills) {
    const detail::Lock lock(store.writing_);
    store.file_.append(page_.bytes);
    store.file_.append(
        {reinterpret_cast<const char*>(page_.entries.data()), page_.entries.size() * sizeof(Page::Entry)});
    on_disk_ = store.file_.finish();
    store.recycle(page_);
  } else if (text_bytes_ >= kSmallestInBuffer) {
    release_unused(page_.bytes);
  } else if (page_.bytes.capacity() >= kBufferCapacity) {
    Page tight{page_.bytes, page_.entries};
    store.recycle(page_);
    page_.bytes = std::move(tight.bytes);
    page_.entries = std::move(tight.entries);
  }
  buffer_ = spills ? &store.on_disk_ : &store.in_memory_;
  *buffer_ += size_;
}

PageStore::Stored::~Stored() {
  *buffer_ -= size_;
  store_.recycle(page_);
}

Page& PageStore::Stored::page() {
  if (!on_disk_.allocation) return page_;
  page_.bytes = store_.spare(size_).bytes;
  page_.bytes.clear();
  std::exchange(on_disk_, {}).read(page_.bytes);
  page_.entries.resize((size_ - text_bytes_) / sizeof(Page::Entry));
  std::memcpy(page_.entries.data(), page_.bytes.data() + text_bytes_, size_ - text_bytes_);
  page_.bytes.resize(text_bytes_);
  return page_;
}

}  // namespace millrace::kinesis

#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "connectors/kinesis/page.h"
#include "fs/spill_file.h"
#include "millrace/base/mutex.h"
#include "millrace/kinesis/options.h"

namespace millrace::kinesis {

/// Keeps fetched pages where the storage level says. Thread-safe, and it outlives its pages.
class PageStore {
 public:
  /// A page, and its room in a buffer.
  class Stored {
   public:
    Stored(PageStore& store, Page page);
    Stored(const Stored&) = delete;
    Stored& operator=(const Stored&) = delete;
    ~Stored();

    bool has_records() const { return size_ > 0; }
    const Position& end() const { return page_.end; }

    /// Brings it back into memory, if need be. Throws `FatalError`.
    Page& page();

   private:
    PageStore& store_;
    Page page_;
    std::size_t size_;
    std::size_t text_bytes_;
    std::atomic<std::size_t>* buffer_;
    Extent on_disk_{};
  };

  PageStore(const StreamOptions& options, std::string folder) : options_(options), file_(std::move(folder)) {}

  /// Whether to fetch more, while this much is on its way.
  bool has_room(std::size_t coming) const;

  /// A page for a reply of about that size, with the memory of an earlier one. The allocator would scatter these over
  /// its threads' arenas.
  Page spare(std::size_t expected_bytes);

 private:
  void recycle(Page& page);

  const StreamOptions& options_;
  std::atomic<std::size_t> in_memory_ = 0;
  std::atomic<std::size_t> on_disk_ = 0;
  detail::Mutex writing_;
  SpillWriter file_ MILLRACE_GUARDED_BY(writing_);
  detail::Mutex sparing_;
  std::vector<Page> spares_ MILLRACE_GUARDED_BY(sparing_);
  std::size_t spare_bytes_ MILLRACE_GUARDED_BY(sparing_) = 0;
};

}  // namespace millrace::kinesis

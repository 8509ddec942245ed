#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "fs/spill_file.h"
#include "millrace/stage/page_store.h"

namespace millrace::state {

/// The pages of one key group that are on disk. They lie in segments, each of which is one extent and one part of a
/// checkpoint. A segment has pages in the order of their ids, and no two segments' ranges of ids overlap.
///
/// A segment is the pages, end to end; then for each a varint of its id less the previous one's, and a varint of its
/// size; then the size of that table in 4 bytes.
class PageSegments {
 public:
  using NewPages = std::map<stage::PageId, std::shared_ptr<const std::string>>;

  /// Compaction makes segments of up to this size, which it can write in about a millisecond.
  static constexpr std::uint64_t kFullBytes = std::uint64_t{512} << 10U;

  bool empty() const { return segments_.empty(); }
  std::size_t index_bytes() const;
  std::vector<Extent> extents() const;

  /// Writes one segment. The ids must be above all earlier ones.
  void add(const NewPages& pages, SpillWriter& file);

  /// Throws `FatalError` if there is no such page.
  Extent find(stage::PageId page);

  /// A segment goes with its last page.
  void free(stage::PageId page);
  std::vector<stage::PageId> live_pages() const;

  /// Whether over a third of the bytes are dead, or there are many more segments than the bytes need. A checkpoint has
  /// to write again whatever is rewritten, so that is kept in proportion to what has been added since the last one.
  bool wants_compaction() const { return allowance_ > 0 && (has_much_garbage() || has_many_segments()); }
  void note_checkpoint() { allowance_ = std::min<std::int64_t>(allowance_, 0); }

  /// Rewrites one segment, or joins a few.
  void compact(SpillWriter& file);

  /// Takes in a checkpoint's segment, and returns its last id. A checkpoint does not say which pages are dead, so
  /// each is in doubt until `confirm` is called for it or `free_unconfirmed` frees it.
  stage::PageId restore(const Extent& extent);
  void confirm(stage::PageId page);
  void free_unconfirmed();

 private:
  enum class Status : std::uint8_t { kLive, kUnconfirmed, kDead };

  struct Page {
    stage::PageId id;
    std::uint64_t end : 56;  ///< In its segment. It starts where the previous one ends.
    Status status : 8;
  };

  struct Segment {
    std::uint64_t start_of(std::size_t index) const { return index == 0 ? 0 : pages[index - 1].end; }
    std::uint64_t size_of(std::size_t index) const { return pages[index].end - start_of(index); }
    std::uint64_t page_bytes() const { return start_of(pages.size()); }
    void note_page(stage::PageId id, std::uint64_t size);

    Extent extent{};
    std::vector<Page> pages{};
    std::uint64_t live_bytes = 0;
    std::size_t live_pages = 0;
  };

  using Segments = std::map<stage::PageId, Segment>;  ///< By their last ids.

  struct Place {
    Segments::iterator segment;
    std::size_t index;
  };

  bool has_much_garbage() const;
  bool has_many_segments() const;
  Place locate(stage::PageId page);
  void finish(Segment segment, SpillWriter& file);
  void insert(Segment segment);
  Segments::iterator erase(Segments::iterator segment);
  void rewrite(Segments::iterator first, Segments::iterator end, SpillWriter& file);

  Segments segments_;
  std::uint64_t page_bytes_ = 0;
  std::uint64_t live_bytes_ = 0;
  std::size_t page_count_ = 0;
  std::int64_t allowance_ = 0;  // How many bytes compaction may rewrite. It is negative after a step that took more.
};

}  // namespace millrace::state

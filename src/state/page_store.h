#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "fs/spill_file.h"
#include "millrace/stage/keyed.h"
#include "millrace/stage/page_store.h"
#include "state/page_cache.h"

namespace millrace::state {

/// The pages of a keyed lane. Each key group has a store of its own, since a checkpoint may be resumed with other
/// lanes. The stores share a cache, and an allowance for new pages that have yet to be written to disk.
///
/// One thread at a time. It must outlive the entries that were given its stores.
class LanePages {
 public:
  /// The cache takes at most `cache_bytes`.
  LanePages(const stage::PageStore::Limits& limits, std::size_t cache_bytes);
  LanePages(const LanePages&) = delete;
  LanePages& operator=(const LanePages&) = delete;
  ~LanePages();

  /// Must come first in every task that calls an entry or anything below. Until the next call, pages are written to
  /// `file`, each segment at one go, so nothing else may leave an extent of that file unfinished meanwhile.
  void start_task(SpillWriter& file);

  /// The result lasts as long as this does.
  stage::PageStore& store(std::uint32_t key_group);

  /// Frees all of a key group's pages, when its entries have gone without freeing their own.
  void clear(std::uint32_t key_group);

  /// The memory that `spill` can free, and that which it cannot.
  std::size_t bytes() const { return cache_.bytes() + new_bytes_; }
  std::size_t pinned_bytes() const { return index_bytes_; }

  /// Frees at least half of `bytes()`.
  void spill();

  /// From here until `finish_snapshot`, a page that is freed stays stored. So entries may be changed, paged out and
  /// encoded in any order meanwhile, and the snapshot has every page that any of them has referred to.
  void begin_snapshot() { is_snapshotting_ = true; }

  /// Shows `visit` each part of the snapshot. The last entry must have been encoded.
  void finish_snapshot(const std::function<void(std::uint32_t key_group, const Extent& segment)>& visit);

  bool wants_compaction() const { return stores_to_compact_ != 0; }

  /// Rewrites a segment, or joins a few small ones.
  void compact();

  /// Takes in a part of a checkpoint. After the last, `confirm` must be called with each current entry of every key
  /// group that `has_pages`, and then `finish_restore`, which frees the pages that none of them refers to.
  void restore(std::uint32_t key_group, const Extent& segment);
  bool has_pages(std::uint32_t key_group) const;
  void confirm(std::uint32_t key_group, const stage::KeyEntry& entry);
  void finish_restore();

 private:
  class Store;

  Store& store_of(std::uint32_t key_group);
  void limit_new_pages();

  stage::PageStore::Limits limits_;
  std::size_t most_cache_bytes_;
  std::map<std::uint32_t, std::unique_ptr<Store>> stores_;
  PageCache cache_;
  bool is_snapshotting_ = false;

  // These are totals over the stores, which keep them up to date.
  std::size_t new_bytes_ = 0;
  std::size_t index_bytes_ = 0;
  std::size_t stores_to_compact_ = 0;

  // These belong to the present task.
  SpillWriter* file_ = nullptr;
  std::size_t cache_capacity_ = 0;
  std::size_t growth_ = 0;
};

}  // namespace millrace::state

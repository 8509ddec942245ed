#include "state/page_store.h"

#include <algorithm>
#include <string>
#include <utility>

#include "state/page_segments.h"

namespace millrace::state {
namespace {

/// Extents and new pages are shared and never change, so holding them is all that pinning takes.
class PinnedExtents final : public stage::PinnedPages {
 public:
  struct Page {
    Extent on_disk{};
    std::shared_ptr<const std::string> in_memory{};
  };

  explicit PinnedExtents(std::vector<Page> pages) : pages_(std::move(pages)) {}

  void read(std::size_t position, std::string& bytes) const override {
    const Page& page = pages_.at(position);
    if (page.in_memory) {
      bytes = *page.in_memory;
    } else {
      bytes.clear();
      page.on_disk.read(bytes);
    }
  }

 private:
  std::vector<Page> pages_;
};

}  // namespace

/// New pages wait in memory until they fill a segment. Many are freed before that, and never reach the disk.
class LanePages::Store final : public stage::PageStore {
 public:
  Store(LanePages& lane, std::uint32_t key_group) : PageStore(lane.limits_), lane_(lane), key_group_(key_group) {}

  stage::PageId write(std::string_view bytes) override {
    const stage::PageId id = next_id_++;
    new_pages_.emplace_hint(new_pages_.end(), id, std::make_shared<const std::string>(bytes));
    new_bytes_ += bytes.size();
    lane_.new_bytes_ += bytes.size();
    if (new_bytes_ >= PageSegments::kFullBytes) seal();
    lane_.limit_new_pages();
    return id;
  }

  std::shared_ptr<const std::string> read(stage::PageId page, Reuse reuse) override {
    if (PageCache::Page cached = lane_.cache_.find({key_group_, page})) return cached;
    if (const auto found = new_pages_.find(page); found != new_pages_.end()) return found->second;
    const auto bytes = std::make_shared<std::string>();
    segments_.find(page).read(*bytes);
    if (reuse != Reuse::kUnlikely) {
      lane_.cache_.insert({key_group_, page}, bytes, reuse == Reuse::kLikely);
      lane_.cache_.shrink_to(lane_.cache_capacity_);
    }
    return bytes;
  }

  void free(stage::PageId page) override {
    lane_.cache_.erase({key_group_, page});
    if (lane_.is_snapshotting_) {
      freed_in_snapshot_.push_back(page);
    } else if (const auto found = new_pages_.find(page); found != new_pages_.end()) {
      new_bytes_ -= found->second->size();
      lane_.new_bytes_ -= found->second->size();
      new_pages_.erase(found);
    } else {
      segments_.free(page);
      update_totals();
    }
  }

  std::shared_ptr<const stage::PinnedPages> pin(std::span<const stage::PageId> pages) override {
    std::vector<PinnedExtents::Page> pinned;
    pinned.reserve(pages.size());
    for (const stage::PageId page : pages) {
      if (const auto found = new_pages_.find(page); found != new_pages_.end()) {
        pinned.push_back({.in_memory = found->second});
      } else {
        pinned.push_back({.on_disk = segments_.find(page)});
      }
    }
    return std::make_shared<const PinnedExtents>(std::move(pinned));
  }

  bool note_growth(std::size_t bytes) override {
    lane_.growth_ += bytes;
    return lane_.growth_ > limits().cell_bytes;
  }

  void note_release(std::size_t bytes) override { lane_.growth_ -= std::min(bytes, lane_.growth_); }

  std::size_t new_bytes() const { return new_bytes_; }
  bool has_pages() const { return !segments_.empty() || !new_pages_.empty(); }
  bool wants_compaction() const { return wants_compaction_; }

  /// Writes the new pages as a segment.
  void seal() {
    if (new_pages_.empty()) return;
    segments_.add(new_pages_, *lane_.file_);
    new_pages_.clear();
    lane_.new_bytes_ -= std::exchange(new_bytes_, 0);
    update_totals();
  }

  void clear() {
    std::vector<stage::PageId> pages = segments_.live_pages();
    pages.reserve(pages.size() + new_pages_.size());
    for (const auto& [id, bytes] : new_pages_) pages.push_back(id);
    freed_in_snapshot_.clear();
    for (const stage::PageId page : pages) free(page);
  }

  std::vector<Extent> finish_snapshot() {
    segments_.note_checkpoint();
    seal();
    std::vector<Extent> extents = segments_.extents();
    for (const stage::PageId page : std::exchange(freed_in_snapshot_, {})) free(page);
    update_totals();
    return extents;
  }

  void compact() {
    segments_.compact(*lane_.file_);
    update_totals();
  }

  void restore(const Extent& segment) { next_id_ = std::max(next_id_, segments_.restore(segment) + 1); }

  void confirm(stage::PageId page) {
    if (!new_pages_.contains(page)) segments_.confirm(page);
  }

  void finish_restore() {
    segments_.free_unconfirmed();
    update_totals();
  }

 private:
  void update_totals() {
    lane_.index_bytes_ -= index_bytes_;
    index_bytes_ = segments_.index_bytes();
    lane_.index_bytes_ += index_bytes_;
    lane_.stores_to_compact_ -= wants_compaction_ ? 1U : 0U;
    wants_compaction_ = segments_.wants_compaction();
    lane_.stores_to_compact_ += wants_compaction_ ? 1U : 0U;
  }

  LanePages& lane_;
  std::uint32_t key_group_;
  stage::PageId next_id_ = 0;
  PageSegments segments_;
  PageSegments::NewPages new_pages_;
  std::vector<stage::PageId> freed_in_snapshot_;

  // These are this store's shares of the lane's totals.
  std::size_t new_bytes_ = 0;
  std::size_t index_bytes_ = 0;
  bool wants_compaction_ = false;
};

LanePages::LanePages(const stage::PageStore::Limits& limits, std::size_t cache_bytes)
    : limits_(limits), most_cache_bytes_(cache_bytes) {}

LanePages::~LanePages() = default;

void LanePages::start_task(SpillWriter& file) {
  file_ = &file;
  growth_ = 0;
  // The job's memory is checked only between tasks, so the cache grows a little in each.
  cache_capacity_ = std::min(most_cache_bytes_, cache_.bytes() + limits_.cell_bytes);
}

LanePages::Store& LanePages::store_of(std::uint32_t key_group) {
  std::unique_ptr<Store>& found = stores_[key_group];
  if (!found) found = std::make_unique<Store>(*this, key_group);
  return *found;
}

stage::PageStore& LanePages::store(std::uint32_t key_group) { return store_of(key_group); }

void LanePages::clear(std::uint32_t key_group) { store_of(key_group).clear(); }

void LanePages::limit_new_pages() {
  if (new_bytes_ <= std::min<std::size_t>(limits_.cell_bytes / 2, 2 * PageSegments::kFullBytes)) return;
  std::ranges::max_element(stores_, {}, [](const auto& each) { return each.second->new_bytes(); })->second->seal();
}

void LanePages::spill() {
  const std::size_t target = bytes() / 2;
  if (new_bytes_ > target / 2) {
    for (const auto& [key_group, each] : stores_) each->seal();
  }
  cache_.shrink_to(target - new_bytes_);
}

void LanePages::finish_snapshot(const std::function<void(std::uint32_t, const Extent&)>& visit) {
  is_snapshotting_ = false;
  for (const auto& [key_group, each] : stores_) {
    for (const Extent& segment : each->finish_snapshot()) visit(key_group, segment);
  }
}

void LanePages::compact() {
  const auto found = std::ranges::find_if(stores_, [](const auto& each) { return each.second->wants_compaction(); });
  if (found != stores_.end()) found->second->compact();
}

void LanePages::restore(std::uint32_t key_group, const Extent& segment) { store_of(key_group).restore(segment); }

bool LanePages::has_pages(std::uint32_t key_group) const {
  const auto found = stores_.find(key_group);
  return found != stores_.end() && found->second->has_pages();
}

void LanePages::confirm(std::uint32_t key_group, const stage::KeyEntry& entry) {
  entry.visit_pages([&owner = store_of(key_group)](stage::PageId page) { owner.confirm(page); });
}

void LanePages::finish_restore() {
  for (const auto& [key_group, each] : stores_) each->finish_restore();
}

}  // namespace millrace::state

#include "millrace/stage/view_reader.h"

namespace millrace::stage {

void ViewReader::begin_call() {
  const detail::Lock lock(mutex_);
  // Loans that are small stay as a cache, and so does the latest entry, since a hot key's may take long to decode.
  constexpr std::size_t kCacheBytes = std::size_t{64} << 10U;
  if (lent_bytes_ <= kCacheBytes) return;
  auto latest = entries_.extract(latest_key_);
  entries_.clear();
  if (latest) entries_.insert(std::move(latest));
  for (Pages& pages : pages_) pages.lent.clear();
  lent_bytes_ = 0;
}

ViewReader::Page ViewReader::page_at(PageKind kind, std::size_t index, LoadPage load) {
  const detail::Lock lock(mutex_);
  return find_or_load(pages_[static_cast<std::size_t>(kind)], index, load);
}

ViewReader::Page ViewReader::lend_page(PageKind kind, std::size_t index, LoadPage load) {
  const detail::Lock lock(mutex_);
  Pages& pages = pages_[static_cast<std::size_t>(kind)];
  Page page = find_or_load(pages, index, load);
  if (pages.lent.try_emplace(page.range.end(), page).second) count_loan(page.items.bytes);
  return page;
}

ViewReader::Page ViewReader::find_or_load(Pages& pages, std::size_t index, LoadPage load) {
  const auto lent = pages.lent.upper_bound(index);
  if (lent != pages.lent.end() && lent->second.range.contains(index)) return lent->second;
  for (const Page& page : pages.latest) {
    if (page.range.contains(index)) return page;
  }
  Page& slot = pages.latest[pages.oldest];
  pages.oldest = (pages.oldest + 1) % pages.latest.size();
  slot = load(*view_, index);
  return slot;
}

const void* ViewReader::lend_entry(std::string_view key, LoadEntry load) {
  constexpr std::size_t kNodeBytes = 128;
  const detail::Lock lock(mutex_);
  auto entry = entries_.find(key);
  if (entry == entries_.end()) {
    Decoded decoded = load(*view_, key);
    if (!decoded.object) return nullptr;
    count_loan(kNodeBytes + key.size() + decoded.bytes);
    entry = entries_.emplace(key, std::move(decoded)).first;
  }
  latest_key_ = key;
  return entry->second.object.get();
}

void ViewReader::count_loan(std::size_t bytes) {
  const bool had_room = lent_bytes_ <= view_->reader_bytes();
  lent_bytes_ += bytes;
  if (!had_room || lent_bytes_ <= view_->reader_bytes()) return;
  view_->warn(
      "this side input is on disk, but what one call of a function looks up by reference stays in memory until it "
      "returns, and that has passed its share of --memory_limit. Loop over a list instead of indexing it, use a map's "
      "find() instead of at() or get(), and use a multimap's values() instead of find()");
}

const void* ViewReader::whole(LoadWhole load) {
  if (whole_ == nullptr) {
    whole_ = view_->whole([&] { return load(*view_); },
                          "this side input has outgrown its share of --memory_limit, but a function takes it as a "
                          "std::vector or a std::span, which must be in memory. Take a const millrace::ListView<T>& "
                          "instead, which stays on disk");
  }
  return whole_;
}

}  // namespace millrace::stage

#include "state/page_cache.h"

#include <utility>

namespace millrace::state {
namespace {

/// A cached page also costs a string, a list's node and a hash table's.
std::size_t cached_size(const std::string& page) { return page.size() + 192; }

}  // namespace

PageCache::Page PageCache::find(const Key& key) {
  const auto found = places_.find(key);
  if (found == places_.end()) return nullptr;
  std::list<Item>& items = list_of(found->second->is_favoured).items;
  items.splice(items.end(), items, found->second);
  return found->second->page;
}

void PageCache::insert(const Key& key, Page page, bool is_favoured) {
  List& list = list_of(is_favoured);
  list.bytes += cached_size(*page);
  places_[key] = list.items.insert(list.items.end(), {key, std::move(page), is_favoured});
}

void PageCache::erase(const Key& key) {
  const auto found = places_.find(key);
  if (found == places_.end()) return;
  const auto item = found->second;
  List& list = list_of(item->is_favoured);
  list.bytes -= cached_size(*item->page);
  places_.erase(found);
  list.items.erase(item);
}

void PageCache::shrink_to(std::size_t capacity) {
  while (bytes() > capacity) {
    const bool others_are_few = list_of(false).bytes <= capacity / 8;
    erase(list_of(others_are_few).items.front().key);
  }
}

}  // namespace millrace::state

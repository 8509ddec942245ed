#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <string>
#include <unordered_map>

#include "millrace/stage/page_store.h"

namespace millrace::state {

/// The pages that one lane has read most recently. Those that are likely to be read again, such as indexes, may take
/// seven eighths of it, so that look-ups all over a large cell do not push them out.
class PageCache {
 public:
  using Page = std::shared_ptr<const std::string>;

  struct Key {
    std::uint32_t key_group;
    stage::PageId page;

    friend bool operator==(const Key&, const Key&) = default;
  };

  std::size_t bytes() const { return lists_[0].bytes + lists_[1].bytes; }

  /// Null if the page is not cached.
  Page find(const Key& key);
  void insert(const Key& key, Page page, bool is_favoured);
  void erase(const Key& key);

  /// Drops pages until no more than `capacity` bytes are left.
  void shrink_to(std::size_t capacity);

 private:
  struct Item {
    Key key;
    Page page;
    bool is_favoured;
  };

  struct List {
    std::list<Item> items;  ///< The least recently used comes first.
    std::size_t bytes = 0;
  };

  struct Hash {
    std::size_t operator()(const Key& key) const noexcept { return (key.page * 1021) + key.key_group; }
  };

  List& list_of(bool is_favoured) { return lists_[is_favoured ? 1 : 0]; }

  std::array<List, 2> lists_;
  std::unordered_map<Key, std::list<Item>::iterator, Hash> places_;
};

}  // namespace millrace::state

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "millrace/base/kv.h"
#include "millrace/coders/compare.h"
#include "millrace/stage/table_allocator.h"

namespace millrace::stage {

/// The untyped half of a `KeyTable`: linear probing over the low 32 bits of each hash, at most half full. It grows
/// without looking at a key.
class KeyIndex {
 public:
  struct Slot {
    std::uint32_t hash = 0;
    std::uint32_t entry = kVacant;
  };
  using Slots = std::vector<Slot, TableAllocator<Slot>>;
  static constexpr std::uint32_t kVacant = UINT32_MAX;

  /// The entry with this hash for which `matches` holds, or `kVacant`.
  template <class Matches>
  std::uint32_t find(std::uint64_t hash, const Matches& matches) const {
    for (std::size_t at = hash & mask_;; at = (at + 1) & mask_) {
      const Slot slot = slots_[at];
      if (slot.entry == kVacant || (slot.hash == static_cast<std::uint32_t>(hash) && matches(slot.entry))) {
        return slot.entry;
      }
    }
  }

  /// Entries are numbered from 0, in the order of insertion.
  void insert(std::uint64_t hash, std::size_t entry) {
    if (2 * entry > mask_) grow();
    place({static_cast<std::uint32_t>(hash), static_cast<std::uint32_t>(entry)});
  }

  void reserve(std::size_t entries) {
    while (2 * entries > mask_) grow();
  }

  /// Empties it, and leaves it just large enough for so many entries.
  void reset(std::size_t entries);

  const Slot& home(std::uint64_t hash) const { return slots_[hash & mask_]; }
  const Slots& slots() const { return slots_; }
  void clear() { std::ranges::fill(slots_, Slot{}); }

 private:
  void place(Slot slot) {
    std::size_t at = slot.hash & mask_;
    while (slots_[at].entry != kVacant) at = (at + 1) & mask_;
    slots_[at] = slot;
  }

  void grow();

  Slots slots_ = Slots(4);
  std::size_t mask_ = 3;
};

/// A hash table for grouping. The caller supplies the stable hash, which also chooses the key group; entries are dense,
/// so that they can be handed on without a search; and a batch's look-ups can overlap their cache misses.
template <class K, class V>
class KeyTable {
 public:
  using Entry = KV<K, V>;
  using Entries = std::vector<Entry, TableAllocator<Entry>>;

  /// `key` is a `K` or, for string keys, a view. Null if absent.
  template <class Key>
  const Entry* find(const Key& key, std::uint64_t hash) const {
    const std::uint32_t found = find_if(hash, [&](const K& stored) {
      if constexpr (std::is_same_v<K, std::string>) {
        return detail::texts_equal(stored, key);
      } else {
        return detail::values_equal(stored, key);
      }
    });
    return found == KeyIndex::kVacant ? nullptr : &entries_[found];
  }

  template <class Key>
  Entry* find(const Key& key, std::uint64_t hash) {
    return const_cast<Entry*>(std::as_const(*this).find(key, hash));
  }

  /// The number of the entry with this hash whose key `matches`, or `KeyIndex::kVacant`.
  template <class Matches>
  std::uint32_t find_if(std::uint64_t hash, const Matches& matches) const {
    return index_.find(hash, [&](std::uint32_t entry) { return matches(entries_[entry].key); });
  }

  /// The key must be absent.
  Entry& insert(K key, V value, std::uint64_t hash) {
    entries_.push_back(Entry{std::move(key), std::move(value)});
    index_.insert(hash, entries_.size() - 1);
    return entries_.back();
  }

  /// Replaces all of its entries. `hash_of` gives an entry's hash.
  template <class HashOf>
  void adopt(Entries entries, const HashOf& hash_of) {
    entries_ = std::move(entries);
    index_.reset(entries_.size());
    for (std::size_t entry = 0; entry < entries_.size(); ++entry) index_.insert(hash_of(entries_[entry]), entry);
  }

  void reserve(std::size_t keys) {
    index_.reserve(keys);
    entries_.reserve(keys);
  }

  /// Keeps a small table's index emptier than usual. While it stays in the cache, a collision's mispredicted branch
  /// costs more than the rest of a look-up.
  void keep_sparse(std::size_t keys) {
    constexpr std::size_t kMostKeys = 2048;
    if (keys <= kMostKeys) index_.reserve(3 * keys);
  }

  /// Keeps its memory.
  void clear() {
    index_.clear();
    entries_.clear();
  }

  /// The two loads of a look-up. The second pays only once the first has arrived.
  void prefetch_slot(std::uint64_t hash) const { __builtin_prefetch(&index_.home(hash)); }
  void prefetch_entry(std::uint64_t hash) const {
    const std::uint32_t entry = index_.home(hash).entry;
    if (entry == KeyIndex::kVacant) return;
    // Both ends, since an entry may straddle two cache lines.
    const char* const bytes = reinterpret_cast<const char*>(&entries_[entry]);
    __builtin_prefetch(bytes);
    __builtin_prefetch(bytes + sizeof(Entry) - 1);
  }

  Entries& entries() { return entries_; }
  const Entries& entries() const { return entries_; }
  const KeyIndex& index() const { return index_; }

  /// Without what keys and values own.
  std::size_t bytes() const {
    return (entries_.capacity() * sizeof(Entry)) + (index_.slots().size() * sizeof(KeyIndex::Slot));
  }

 private:
  KeyIndex index_;
  Entries entries_;
};

}  // namespace millrace::stage

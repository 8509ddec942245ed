#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <tuple>
#include <utility>
#include <vector>

#include "millrace/coders/heap_size.h"
#include "millrace/coders/local_hash.h"

namespace millrace {

/// An item, and the bounds between which its true count certainly lies.
template <class T>
struct FrequentItem {
  T item;
  std::int64_t at_least = 0;
  std::int64_t at_most = 0;

  friend bool operator==(const FrequentItem&, const FrequentItem&) = default;
};

namespace detail {

/// Returns the width of a `FrequencySketch` that has this error, and can list `count` items. Throws
/// `std::invalid_argument`.
std::size_t frequency_width_for(std::size_t count, double count_error);

/// Finds the most frequent items, by the method of Misra and Gries. It counts up to twice `width` items. When it has
/// more, it takes the same amount off every counter, so that at most `width` stay above zero, and forgets the rest.
/// That takes the amount off more than `width` counters, so all such amounts add up to less than the inputs divided by
/// `width`.
template <class T>
class FrequencySketch {
 public:
  void add(const T& item, std::size_t width) {
    Entry& entry = entry_of(item);
    ++entry.counter;
    ++entry.seen;
    if (entries_.size() > 2 * width) shrink(width);
  }

  void merge(const FrequencySketch& other, std::size_t width) {
    taken_off_ += other.taken_off_;
    for (const Entry& theirs : other.entries_) {
      Entry& ours = entry_of(theirs.item);
      ours.counter += theirs.counter;
      ours.seen += theirs.seen;
    }
    if (entries_.size() > 2 * width) shrink(width);
  }

  /// Returns up to `count` items, those with the highest upper bounds first.
  std::vector<FrequentItem<T>> top(std::size_t count) const {
    // Ties go by the stable hash, so that exact counts give one answer whatever the order of the input.
    std::vector<std::tuple<std::int64_t, std::int64_t, std::uint64_t, const Entry*>> order;
    order.reserve(entries_.size());
    for (const Entry& entry : entries_)
      order.emplace_back(entry.counter, entry.seen, detail::hash_value(entry.item), &entry);
    std::sort(order.begin(), order.end(), std::greater());
    order.resize(std::min(count, order.size()));

    std::vector<FrequentItem<T>> items;
    items.reserve(order.size());
    for (const auto& [counter, seen, hash, entry] : order) items.push_back({entry->item, seen, counter + taken_off_});
    return items;
  }

  std::size_t heap_size() const { return detail::heap_size(entries_) + detail::heap_size(slots_); }

 private:
  struct Entry {
    T item;
    std::int64_t counter = 0;
    std::int64_t seen = 0;  ///< How often the item has come since it was last forgotten.
  };

  Entry& entry_of(const T& item) {
    // Most of a per-key combine's accumulators are tiny, and an index would only cost them memory.
    constexpr std::size_t kMostUnindexed = 8;
    if (slots_.empty() && entries_.size() < kMostUnindexed) {
      for (Entry& entry : entries_) {
        if (detail::values_equal(entry.item, item)) return entry;
      }
      entries_.push_back({item});
      return entries_.back();
    }
    if (2 * entries_.size() >= slots_.size()) build_index(std::bit_ceil((2 * entries_.size()) + 1));
    std::uint32_t& slot = slot_of(item);
    if (slot == 0) {
      entries_.push_back({item});
      slot = static_cast<std::uint32_t>(entries_.size());
    }
    return entries_[slot - 1];
  }

  /// Returns the item's slot, or the empty one where it belongs.
  std::uint32_t& slot_of(const T& item) {
    for (std::size_t at = detail::local_hash(item);; ++at) {
      std::uint32_t& slot = slots_[at & (slots_.size() - 1)];
      if (slot == 0 || detail::values_equal(entries_[slot - 1].item, item)) return slot;
    }
  }

  void build_index(std::size_t size) {
    slots_.assign(size, 0);
    for (std::uint32_t index = 0; index < entries_.size(); ++index) slot_of(entries_[index].item) = index + 1;
  }

  void shrink(std::size_t width) {
    std::vector<std::int64_t> counters;
    counters.reserve(entries_.size());
    for (const Entry& entry : entries_) counters.push_back(entry.counter);
    const auto first_to_go = counters.begin() + static_cast<std::ptrdiff_t>(width);
    std::nth_element(counters.begin(), first_to_go, counters.end(), std::greater());

    const std::int64_t amount = *first_to_go;
    taken_off_ += amount;
    std::erase_if(entries_, [amount](const Entry& entry) { return entry.counter <= amount; });
    for (Entry& entry : entries_) entry.counter -= amount;
    build_index(slots_.empty() ? std::bit_ceil((2 * entries_.size()) + 1) : slots_.size());
  }

  std::vector<Entry> entries_;
  std::int64_t taken_off_ = 0;  ///< No item's true count is more than this above its counter.

  /// A hash table with linear probing, of one more than each entry's index. It is not stored, but built when it is
  /// needed.
  std::vector<std::uint32_t> slots_;
  MILLRACE_FIELDS(entries_, taken_off_)
};

}  // namespace detail
}  // namespace millrace

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "millrace/sdk/state.h"

// State that is read and erased by ranges. A range runs from its first bound up to its second, which it leaves out.
namespace millrace {

/// Some of a cell's items, in order. They are read as the iteration reaches them.
template <class Iterator>
class StateRange {
 public:
  StateRange(Iterator first, Iterator end) : first_(std::move(first)), end_(std::move(end)) {}

  Iterator begin() const { return first_; }
  Iterator end() const { return end_; }
  bool empty() const { return first_ == end_; }

 private:
  Iterator first_;
  Iterator end_;
};

/// A `MapState` that also has ranges of keys, and the ends of the map. Keys are ordered by `operator<`.
template <class K, class V>
class OrderedMapState : public MapState<K, V> {
 public:
  using Item = std::pair<K, V>;

  OrderedMapState(std::string name) : MapState<K, V>(std::move(name)) {}

  /// Each item is a pair of a key and a value.
  auto read_range(const K& from, const K& to) const {
    const auto end = this->read().lower_bound(to);
    return StateRange(std::less<K>()(from, to) ? this->read().lower_bound(from) : end, end);
  }

  void erase_range(const K& from, const K& to) {
    this->erase_by([&](auto& cell) { cell.erase_range(&from, to); });
  }
  void erase_before(const K& key) {
    this->erase_by([&](auto& cell) { cell.erase_range(nullptr, key); });
  }

  // These return copies.
  std::optional<Item> first() const { return item_at(this->read().begin()); }
  std::optional<Item> last() const { return this->empty() ? std::nullopt : item_at(std::prev(this->read().end())); }

  /// The item with the greatest key that is not above `key`.
  std::optional<Item> floor(const K& key) const { return item_at(this->read().floor(key)); }

  /// The item with the least key that is not below `key`.
  std::optional<Item> ceiling(const K& key) const { return item_at(this->read().lower_bound(key)); }

 private:
  std::optional<Item> item_at(const typename MapContents<K, V>::const_iterator& item) const {
    return item == this->read().end() ? std::nullopt : std::optional<Item>(*item);
  }
};

/// Values in the order of the times that they were added with. Those of one time keep the order in which they came.
template <class T>
class OrderedListState : public detail::CollectionMember<detail::OrderedListCell<T>> {
  using Position = typename MapContents<detail::ListKey, T>::const_iterator;

 public:
  /// A copy of a value, with the time that it was added with.
  struct Item {
    Timestamp time;
    T value;
  };

  /// What iterating gives, so that no value is copied.
  struct ItemView {
    Timestamp time;
    const T& value;
  };

  /// Passes over the items in the order of their times.
  class Iterator {
   public:
    using iterator_concept = std::forward_iterator_tag;
    using iterator_category = std::input_iterator_tag;
    using value_type = ItemView;
    using difference_type = std::ptrdiff_t;
    using pointer = void;
    using reference = ItemView;

    Iterator() = default;
    explicit Iterator(Position position) : position_(std::move(position)) {}

    ItemView operator*() const { return {position_->first.first, position_->second}; }
    Iterator& operator++() {
      ++position_;
      return *this;
    }
    Iterator operator++(int) { return Iterator(position_++); }
    bool operator==(const Iterator&) const = default;

   private:
    Position position_;
  };

  using Range = StateRange<Iterator>;

  OrderedListState(std::string name)
      : detail::CollectionMember<detail::OrderedListCell<T>>(std::move(name), "ordered list") {}

  void add(Timestamp time, T value) { this->cell_or_new().add(time, std::move(value)); }

  Range read() const { return {Iterator(this->contents().begin()), Iterator(this->contents().end())}; }

  /// The items from `from` up to, but not including, `to`.
  Range read_range(Timestamp from, Timestamp to) const {
    const Iterator end(this->contents().lower_bound(start_of(to)));
    return {from < to ? Iterator(this->contents().lower_bound(start_of(from))) : end, end};
  }

  void erase_range(Timestamp from, Timestamp to) {
    const detail::ListKey first = start_of(from);
    this->erase_by([&](auto& cell) { cell.erase_range(&first, start_of(to)); });
  }
  void erase_before(Timestamp time) {
    this->erase_by([&](auto& cell) { cell.erase_range(nullptr, start_of(time)); });
  }

  /// Erases the items before `time`, and hands each to `take` in order, as an `Item&&`. Only a few are in memory at
  /// once. `take` may add to the list, and an item that it adds before `time` is taken too.
  template <class Take>
  void take_before(Timestamp time, const Take& take) {
    constexpr std::size_t kAtOnce = 64;
    std::vector<Item> items = std::move(spare_);
    while (first_time() < time) {
      this->erase_by([&](auto& cell) {
        cell.take_before(start_of(time), kAtOnce, [&items](const detail::ListKey& key, T&& value) {
          items.push_back({key.first, std::move(value)});
        });
      });
      for (Item& item : items) take(std::move(item));
      items.clear();
    }
    spare_ = std::move(items);
  }

  /// It is `kNoTime` if the list is empty.
  Timestamp first_time() const { return this->empty() ? kNoTime : this->contents().begin()->first.first; }

  // These return copies.
  std::optional<Item> first() const { return item_at(this->contents().begin()); }
  std::optional<Item> last() const { return floor(Timestamp::max()); }

  /// The last item whose time is not after `time`.
  std::optional<Item> floor(Timestamp time) const {
    return item_at(this->contents().floor({time, std::numeric_limits<std::int64_t>::max()}));
  }

  /// The first item whose time is not before `time`.
  std::optional<Item> ceiling(Timestamp time) const { return item_at(this->contents().lower_bound(start_of(time))); }

 private:
  static detail::ListKey start_of(Timestamp time) { return {time, 0}; }

  std::optional<Item> item_at(const Position& item) const {
    if (item == this->contents().end()) return std::nullopt;
    return Item{item->first.first, item->second};
  }

  std::vector<Item> spare_;  // It is empty, and saves `take_before` an allocation.
};

}  // namespace millrace

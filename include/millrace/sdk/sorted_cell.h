#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "millrace/sdk/sorted_contents.h"
#include "millrace/stage/user_state.h"

namespace millrace::detail {

/// The cell of a map or a set. It is the standard container until it goes to pages, and then stays in pages.
template <class Container>
class SortedCell : public stage::StateCell {
 public:
  using Stored = Container;
  using Contents = SortedContents<Container>;
  using Key = typename Container::key_type;
  using Item = typename Container::value_type;

  explicit SortedCell(stage::KeyEntry& entry) : entry_(entry) {}

  static std::unique_ptr<StateCell> decode(stage::KeyEntry& entry, Decoder& in) {
    auto cell = std::make_unique<SortedCell>(entry);
    cell->read_resident(in);
    return cell;
  }

  static std::unique_ptr<StateCell> decode_paged(stage::KeyEntry& entry, Decoder& in, const Evolution* evolution) {
    auto cell = std::make_unique<SortedCell>(entry);
    cell->read_paged(in, evolution);
    return cell;
  }

  const Contents& contents() const { return all_; }
  bool empty() { return is_paged() ? all_.paged_->empty() : all_.resident_.empty(); }

  /// A copy of a map's value.
  template <class V>
  std::optional<V> find(const Key& key) const {
    if (!is_paged()) {
      const auto found = all_.resident_.find(key);
      return found == all_.resident_.end() ? std::nullopt : std::optional<V>(found->second);
    }
    std::string item;
    if (!all_.paged_->find(encode_stored(key).bytes(), item)) return std::nullopt;
    return std::optional<V>(decode_stored<Item>(item).second);
  }

  /// Sets a map's value.
  template <class V>
  void put(Key key, V value) {
    if (is_paged()) return all_.paged_->put(encode_stored(key).bytes(), encode_stored(value).bytes());
    const auto place = all_.resident_.lower_bound(key);
    if (place == all_.resident_.end() || std::less<Key>()(key, place->first))
      return note_added(*all_.resident_.emplace_hint(place, std::move(key), std::move(value)));
    size_.remove(bytes_of(*place));
    if constexpr (std::is_move_assignable_v<V>) {
      place->second = std::move(value);
      note_added(*place);
    } else {
      note_added(*all_.resident_.emplace_hint(all_.resident_.erase(place), std::move(key), std::move(value)));
    }
  }

  /// Adds a member to a set, and returns whether it is new.
  bool insert(Key key) {
    if (!is_paged()) {
      const auto [item, is_new] = all_.resident_.insert(std::move(key));
      if (is_new) note_added(*item);
      return is_new;
    }
    const Encoder bytes = encode_stored(key);
    if (all_.paged_->contains(bytes.bytes())) return false;
    all_.paged_->put(bytes.bytes(), {});
    return true;
  }

  void erase(const Key& key) {
    if (!is_paged()) {
      if (const auto found = all_.resident_.find(key); found != all_.resident_.end()) erase_resident(found);
    } else if constexpr (Contents::kIsMap || has_exact_order<Key>()) {
      all_.paged_->erase(encode_stored(key).bytes());
    } else if (std::string member; all_.paged_->find(encode_stored(key).bytes(), member)) {
      // The tombstone gets the member's own bytes, by which `SortedPages::fill_from` may have to match it.
      all_.paged_->erase(member);
    }
  }

  /// Erases the keys from `from`, or from the first if that is null, up to `to`.
  void erase_range(const Key* from, const Key& to) {
    if (from != nullptr && !std::less<Key>()(*from, to)) return;
    if (is_paged()) {
      const Encoder first = from != nullptr ? encode_stored(*from) : Encoder();
      return all_.paged_->erase_range(
          from != nullptr ? stage::KeyBound::before(first.bytes()) : stage::KeyBound::start(),
          stage::KeyBound::before(encode_stored(to).bytes()));
    }
    const auto end = all_.resident_.lower_bound(to);
    for (auto item = from != nullptr ? all_.resident_.lower_bound(*from) : all_.resident_.begin(); item != end;)
      item = erase_resident(item);
  }

  /// Erases at most `most` of a map's first items, up to the key `to`, and hands each key and value to `take`.
  template <class Take>
  void take_before(const Key& to, std::size_t most, const Take& take) {
    const std::less<Key> less;
    if (!is_paged()) {
      Container& items = all_.resident_;
      for (auto item = items.begin(); most-- > 0 && item != items.end() && less(item->first, to);) {
        size_.remove(bytes_of(*item));
        take(item->first, std::move(item->second));
        item = items.erase(item);
      }
      return;
    }
    auto item = contents().begin();
    for (; most-- > 0 && item != contents().end() && less(item->first, to); ++item)
      take(item->first, typename Container::mapped_type(item->second));
    erase_range(nullptr, item != contents().end() && less(item->first, to) ? Key(item->first) : to);
  }

  void encode(Encoder& out) const override {
    if (is_paged()) return all_.paged_->encode(out);
    if constexpr (HasCoder<Container>) millrace::encode(all_.resident_, out);
  }

  std::size_t bytes() const final {
    return block_size(sizeof *this) + (is_paged() ? all_.paged_->bytes() : size_.bytes());
  }

  bool is_paged() const final { return all_.paged_ != nullptr; }

  void page_out(stage::PageOut reason) final {
    if (is_paged()) return all_.paged_->page_out(reason);
    if (!stage::is_worth_paging(entry_, reason, stage::Paging::kSorted, size_.bytes())) return;
    copy_to_pages();
    all_.resident_.clear();
  }

  void visit_pages(const stage::PageVisitor& visit) const final {
    if (is_paged()) all_.paged_->visit_pages(visit);
  }

 protected:
  void read_resident(Decoder& in) {
    all_.resident_ = millrace::decode<Container>(in);
    size_.start_at(detail::heap_size(all_.resident_));
  }

  void read_paged(Decoder& in, const Evolution* evolution) {
    if (evolution == nullptr) {
      all_.paged_ = std::make_unique<stage::SortedPages>(entry_, kOrder, in);
      return;
    }
    // The keys may now sort differently, so the cell is built anew.
    const stage::SortedPages stored(entry_, stage::KeyOrder::bytewise(), in);
    all_.paged_ = std::make_unique<stage::SortedPages>(entry_, kOrder);
    all_.paged_->fill_from(stored, *evolution, Contents::kIsMap, [](Decoder& item) { millrace::decode<Key>(item); });
  }

 private:
  static constexpr stage::KeyOrder kOrder{compare_encoded<Key>, has_exact_order<Key>()};

  static std::size_t bytes_of(const Item& item) { return sizeof item + kNodeOverhead + detail::heap_size(item); }

  auto erase_resident(typename Container::iterator item) {
    size_.remove(bytes_of(*item));
    return all_.resident_.erase(item);
  }

  void note_added(const Item& item) {
    if (!size_.add(bytes_of(item), entry_)) return;
    copy_to_pages();
    // The user's function may be iterating over these items.
    entry_.pages()->lend_for_whole_call(std::make_shared<Container>(std::exchange(all_.resident_, Container())));
  }

  void copy_to_pages() {
    all_.paged_ = std::make_unique<stage::SortedPages>(entry_, kOrder);
    all_.paged_->load([this](const stage::SortedPages::Visit& add) {
      for (const Item& item : all_.resident_) {
        if constexpr (Contents::kIsMap) add(encode_stored(item.first).bytes(), encode_stored(item.second).bytes());
        else add(encode_stored(item).bytes(), {});
      }
    });
    size_.clear(entry_);
  }

  Contents all_;
  stage::ResidentSize size_;
  stage::KeyEntry& entry_;
};

/// The key of a value in an ordered list is its time, and a number that keeps those of one time in the order added.
using ListKey = std::pair<Timestamp, std::int64_t>;

/// The cell of an `OrderedListState`.
template <class T>
class OrderedListCell final : public SortedCell<std::map<ListKey, T>> {
  using Base = SortedCell<std::map<ListKey, T>>;

 public:
  using Base::Base;

  static std::unique_ptr<stage::StateCell> decode(stage::KeyEntry& entry, Decoder& in) {
    auto cell = std::make_unique<OrderedListCell>(entry);
    cell->read_resident(in);
    for (const auto& [key, value] : cell->contents()) cell->next_number_ = std::max(cell->next_number_, key.second + 1);
    return cell;
  }

  static std::unique_ptr<stage::StateCell> decode_paged(stage::KeyEntry& entry, Decoder& in,
                                                        const Evolution* evolution) {
    auto cell = std::make_unique<OrderedListCell>(entry);
    cell->read_paged(in, evolution);
    cell->next_number_ = millrace::decode<std::int64_t>(in);
    return cell;
  }

  void add(Timestamp time, T&& value) { this->put(ListKey(time, next_number_++), std::move(value)); }

  void encode(Encoder& out) const override {
    Base::encode(out);
    if (this->is_paged()) millrace::encode(next_number_, out);
  }

 private:
  std::int64_t next_number_ = 0;
};

}  // namespace millrace::detail

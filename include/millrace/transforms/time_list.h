#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "millrace/sdk/sorted_cell.h"

namespace millrace::detail {

/// Decodes a stored value whose type may have changed since. `read` is given a decoder of the present form.
template <class Read>
void read_evolved(Decoder& in, const Evolution* evolution, const Read& read) {
  if (evolution == nullptr) return read(in);
  Encoder converted;
  evolution->convert(in, converted);
  Decoder current(converted.bytes());
  read(current);
}

/// One key's values in time order, as a part of a `TimeKeyedEntry`. Most keys have a few, which lie in one array. More
/// go to the cell of an `OrderedListState`, and so to pages. A range leaves out its end.
template <class V>
class TimeList {
 public:
  using Stored = std::map<ListKey, V>;

  bool empty() const { return few_.empty() && !many_; }

  /// It is `kNoTime` if the list is empty.
  Timestamp first_time() const {
    if (!few_.empty()) return few_.front().time;
    return many_ ? many_->contents().begin()->first.first : kNoTime;
  }

  void add(Timestamp time, V value, stage::KeyEntry& entry) {
    if (few_.size() == kMostInArray) {
      many_ = std::make_unique<Cell>(entry);
      for (Item& item : std::exchange(few_, {})) many_->add(item.time, std::move(item.value));
    }
    if (many_) return many_->add(time, std::move(value));
    few_.insert(first_from(time + Duration(1)), Item{time, std::move(value)});
  }

  /// Calls `visit(time, value)` for each item of the range, and returns whether there were any.
  template <class Visit>
  bool for_each(Timestamp from, Timestamp end, const Visit& visit) {
    bool has_any = false;
    if (many_) {
      const auto& all = many_->contents();
      for (auto item = all.lower_bound({from, 0}); item != all.end() && item->first.first < end; ++item) {
        visit(item->first.first, item->second);
        has_any = true;
      }
    }
    for (auto item = first_from(from); item != few_.end() && item->time < end; ++item) {
      visit(item->time, std::as_const(item->value));
      has_any = true;
    }
    return has_any;
  }

  void erase(Timestamp from, Timestamp end, stage::KeyEntry& entry) {
    few_.erase(first_from(from), first_from(end));
    if (many_) {
      const ListKey first{from, 0};
      many_->erase_range(from <= first_time() ? nullptr : &first, {end, 0});
    }
    free_if_empty(entry);
  }

  /// Erases the items before `end`, and calls `take(time, V&&)` for each. That must not touch this list.
  template <class Take>
  void take_before(Timestamp end, stage::KeyEntry& entry, const Take& take) {
    const auto taken_end = first_from(end);
    for (auto item = few_.begin(); item != taken_end; ++item) take(item->time, std::move(item->value));
    few_.erase(few_.begin(), taken_end);
    free_if_empty(entry);
    while (first_time() < end) {
      many_->take_before({end, 0}, kMostInArray,
                         [&take](const ListKey& key, V&& value) { take(key.first, std::move(value)); });
      free_if_empty(entry);
    }
  }

  // The rest is as in `stage::KeyEntry`.

  std::size_t bytes() const {
    std::size_t total = many_ ? many_->bytes() : block_size(few_.capacity() * sizeof(Item));
    for (const Item& item : few_) total += heap_size(item.value);
    return total;
  }

  void prefetch() const { __builtin_prefetch(few_.data()); }
  void page_out(stage::PageOut reason) {
    if (many_) many_->page_out(reason);
  }
  void visit_pages(const stage::PageVisitor& visit) const {
    if (many_) many_->visit_pages(visit);
  }

  /// The array is written as a `Stored`, so that one evolution serves every form.
  void encode(Encoder& out) const {
    if (many_) {
      millrace::encode(many_->is_paged() ? Form::kPages : Form::kCell, out);
      return many_->encode(out);
    }
    millrace::encode(few_.empty() ? Form::kEmpty : Form::kArray, out);
    if (!few_.empty()) out.put_count(few_.size());
    for (std::int64_t number = 0; const Item& item : few_) {
      millrace::encode(ListKey(item.time, number++), out);
      millrace::encode(item.value, out);
    }
  }

  void decode(Decoder& in, const Evolution* evolution, stage::KeyEntry& entry) {
    const auto form = millrace::decode<Form>(in);
    if (form == Form::kEmpty) return;
    if (form == Form::kPages) return adopt(Cell::decode_paged(entry, in, evolution));
    read_evolved(in, evolution, [&](Decoder& current) {
      if (form == Form::kCell) return adopt(Cell::decode(entry, current));
      current.get_each(
          [&] { few_.push_back({millrace::decode<ListKey>(current).first, millrace::decode<V>(current)}); });
    });
  }

 private:
  using Cell = OrderedListCell<V>;
  enum class Form : std::uint8_t { kEmpty, kArray, kCell, kPages };
  static constexpr std::size_t kMostInArray = 64;

  struct Item {
    Timestamp time;
    V value;
  };

  auto first_from(Timestamp time) { return std::ranges::lower_bound(few_, time, {}, &Item::time); }
  void adopt(std::unique_ptr<stage::StateCell> cell) { many_.reset(static_cast<Cell*>(cell.release())); }

  void free_if_empty(const stage::KeyEntry& entry) {
    if (few_.empty()) few_ = std::vector<Item>();
    if (!many_ || !many_->empty()) return;
    if (many_->is_paged()) stage::free_pages(*many_, *entry.pages());
    many_.reset();
  }

  // At most one of these has items.
  std::vector<Item> few_;
  std::unique_ptr<Cell> many_;
};

}  // namespace millrace::detail

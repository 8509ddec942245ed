#include "state/key_order.h"

#include <algorithm>
#include <utility>

namespace millrace::state {
namespace {

constexpr std::size_t kMostItemsInOneSort = 1024;
constexpr std::size_t kMostParts = 256;

// These are the costs of one item, in the units of a slice.
constexpr std::size_t kSplitCost = 8;
constexpr std::size_t kSortCost = 32;
constexpr std::size_t kTieCost = 16;

}  // namespace

void KeyOrder::start(std::vector<Item> items) {
  if (!items.empty()) waiting_.push_back({std::move(items), 0, UINT32_MAX});
}

std::span<const KeyOrder::Item> KeyOrder::next(Slice& slice, const CompareKeys& compare) {
  while (!slice.is_spent() && !done()) {
    if (phase_ == Phase::kSplitting) {
      split(slice);
    } else if (phase_ == Phase::kOrderingTies) {
      order_ties(slice, compare);
    } else if (position_ == current_.items.size()) {
      take_next_bucket(slice);
    } else {
      return std::span(current_.items).subspan(position_);
    }
  }
  return {};
}

void KeyOrder::take_next_bucket(Slice& slice) {
  current_ = std::move(waiting_.back());
  waiting_.pop_back();
  position_ = 0;
  phase_ = Phase::kOrderingTies;
  // Splitting keeps the items' order, so those of a hot key need no sort, however many they are.
  if (current_.lowest == current_.highest) return;

  const std::size_t count = current_.items.size();
  if (count <= kMostItemsInOneSort) {
    std::ranges::sort(current_.items, {}, [](Item item) { return (std::uint64_t{item.hash} << 32U) | item.index; });
    slice.spend(count * kSortCost);
    return;
  }
  phase_ = Phase::kSplitting;
  parts_.resize(std::min(4 * count / kMostItemsInOneSort, kMostParts));
  for (Bucket& part : parts_) part.items.reserve(5 * count / 4 / parts_.size());
}

void KeyOrder::split(Slice& slice) {
  // Multiplying by this and dropping 32 bits spreads the bucket's range over the parts. The range's two ends fall into
  // different parts, so splitting comes to an end.
  const std::uint64_t scale = (std::uint64_t{parts_.size()} << 32U) / (current_.highest - current_.lowest + 1ULL);
  for (const std::size_t end = position_ + slice.take(current_.items.size() - position_, kSplitCost); position_ < end;
       ++position_) {
    const Item item = current_.items[position_];
    Bucket& part = parts_[((item.hash - current_.lowest) * scale) >> 32U];
    part.items.push_back(item);
    part.lowest = std::min(part.lowest, item.hash);
    part.highest = std::max(part.highest, item.hash);
  }
  if (position_ < current_.items.size()) return;

  for (; !parts_.empty(); parts_.pop_back()) {
    if (!parts_.back().items.empty()) waiting_.push_back(std::move(parts_.back()));
  }
  phase_ = Phase::kSorted;
}

void KeyOrder::order_ties(Slice& slice, const CompareKeys& compare) {
  std::vector<Item>& items = current_.items;
  for (; position_ + 1 < items.size(); ++position_) {
    const Item item = items[position_];
    if (item.hash != items[position_ + 1].hash) continue;
    if (slice.is_spent()) return;
    slice.spend(kTieCost);
    if (compare(item.index, items[position_ + 1].index) <= 0) continue;
    // Different keys seldom share a hash, so these are sorted at once.
    std::ranges::stable_sort(std::ranges::equal_range(items, item.hash, {}, &Item::hash),
                             [&compare](Item a, Item b) { return compare(a.index, b.index) < 0; });
  }
  position_ = 0;
  phase_ = Phase::kSorted;
}

}  // namespace millrace::state

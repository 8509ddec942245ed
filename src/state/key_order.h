#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "state/slice.h"

namespace millrace::state {

/// Puts items in the order of a run, by hash and then by key, a slice at a time. It splits them by hash into ever
/// smaller buckets, lowest first, and hands out each bucket as soon as it is sorted. Items of one key must be given in
/// the order of their indexes, and keep that order.
class KeyOrder {
 public:
  struct Item {
    std::uint32_t hash;
    std::uint32_t index;  ///< Where the caller keeps the key.
  };

  /// Compares the encoded keys at two indexes, as `std::string_view::compare` does.
  using CompareKeys = std::function<int(std::uint32_t, std::uint32_t)>;

  void start(std::vector<Item> items);

  /// Returns the next items, which include all that share a hash with any of them. There are none if all have been
  /// popped, or if `slice` is spent.
  std::span<const Item> next(Slice& slice, const CompareKeys& compare);
  void pop(std::size_t count) { position_ += count; }

  bool done() const { return phase_ == Phase::kSorted && position_ == current_.items.size() && waiting_.empty(); }

 private:
  /// Its items' hashes are within the two bounds.
  struct Bucket {
    std::vector<Item> items{};
    std::uint32_t lowest = UINT32_MAX;
    std::uint32_t highest = 0;
  };

  enum class Phase : std::uint8_t { kSplitting, kOrderingTies, kSorted };

  void take_next_bucket(Slice& slice);
  void split(Slice& slice);
  void order_ties(Slice& slice, const CompareKeys& compare);

  Bucket current_;
  Phase phase_ = Phase::kSorted;
  std::size_t position_ = 0;     // The present phase has come this far in `current_`.
  std::vector<Bucket> parts_;    // These receive the items of `current_` while it is split.
  std::vector<Bucket> waiting_;  // The last has the lowest hashes.
};

}  // namespace millrace::state

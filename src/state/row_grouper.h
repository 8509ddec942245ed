#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "millrace/stage/grouping.h"

namespace millrace::state {

/// Puts the rows of each key side by side, without moving them and with no allocation for a key. It first splits them
/// by hash into parts that fit the cache, and then makes a counting sort of each part by key. It is reused from one key
/// group to the next.
class RowGrouper {
 public:
  /// Takes the keys of one part, and the number of each of their rows.
  using Visit = std::function<void(const stage::RowGroups& groups, std::span<const std::uint32_t> numbers)>;

  /// The most that it takes for each row, which is if all have one key.
  static constexpr std::size_t kBytesPerRow = 64;

  RowGrouper(const stage::KeyCodec& keys, std::size_t pair_size) : keys_(keys), pair_size_(pair_size) {}

  /// Adds pairs that lie end to end. Rows are numbered from 0 in the order in which they are added.
  void add(void* pairs, std::size_t count);

  /// Groups all that was added since the last call. A key's rows keep their order.
  void group(const Visit& visit);

 private:
  struct Row {
    void* pair;
    std::uint32_t hash;
    std::uint32_t number;
  };

  void split_into_parts();
  void number_keys(std::span<const Row> part);

  const stage::KeyCodec& keys_;
  std::size_t pair_size_;
  std::vector<std::uint64_t> hashes_;
  std::vector<Row> added_;
  std::vector<Row> by_part_;
  std::vector<std::uint32_t> part_ends_;

  // These have an entry for each key of the present part.
  stage::KeyIndex index_;
  std::vector<void*> first_pairs_;
  std::vector<std::uint32_t> ends_;

  // These have an entry for each of its rows.
  std::vector<std::uint32_t> key_numbers_;
  std::vector<void*> grouped_;
  std::vector<std::uint32_t> numbers_;
};

}  // namespace millrace::state

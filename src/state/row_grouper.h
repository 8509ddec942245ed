#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "millrace/stage/grouping.h"

namespace millrace::state {

/// Puts the rows of each key side by side, without moving them and with no allocation for a key. It hashes them, and
/// then makes a counting sort. It is reused from one key group to the next.
class RowGrouper {
 public:
  /// About what it takes for each row.
  static constexpr std::size_t kBytesPerRow = 64;

  RowGrouper(const stage::KeyCodec& keys, std::size_t pair_size) : keys_(keys), pair_size_(pair_size) {}

  /// Adds pairs that lie end to end. Rows are numbered from 0 in the order in which they are added.
  void add(void* pairs, std::size_t count);

  /// Groups all that was added since the last call. A key's rows keep their order. The result lasts until the next
  /// call.
  stage::RowGroups group();

  /// The number of each row of the last result.
  std::span<const std::uint32_t> row_numbers() const { return numbers_; }

 private:
  void number_keys();

  const stage::KeyCodec& keys_;
  std::size_t pair_size_;

  // These have an entry for each row, in the order of adding.
  std::vector<void*> pairs_;
  std::vector<std::uint64_t> hashes_;
  std::vector<std::uint32_t> key_numbers_;

  // These have an entry for each key.
  stage::KeyIndex index_;
  std::vector<void*> first_pairs_;
  std::vector<std::uint32_t> ends_;

  // These have an entry for each row, in the order of the result.
  std::vector<void*> grouped_;
  std::vector<std::uint32_t> numbers_;
};

}  // namespace millrace::state

#include "state/row_grouper.h"

#include <algorithm>
#include <numeric>

namespace millrace::state {
namespace {

/// A part's rows, their strings and its index fit the second-level cache together.
constexpr std::size_t kRowsPerPart = 2048;

/// Writing to more places at once than this would miss the cache too.
constexpr std::size_t kMostSubparts = 1024;

/// Turns counts into the place of each one's first item. Filling in the items then moves that to their end.
void counts_to_starts(std::vector<std::uint32_t>& counts) {
  std::exclusive_scan(counts.begin(), counts.end(), counts.begin(), std::uint32_t{0});
}

}  // namespace

void RowGrouper::add(void* pairs, std::size_t count) {
  hashes_.resize(count);
  keys_.hash_pairs(pairs, count, hashes_.data());
  const std::size_t first = added_.size();
  added_.resize(first + count);
  for (std::size_t row = 0; row < count; ++row) {
    added_[first + row] = {static_cast<std::byte*>(pairs) + (row * pair_size_),
                           static_cast<std::uint32_t>(hashes_[row]), static_cast<std::uint32_t>(first + row)};
  }
}

// The high bits of a row's hash choose its part, which leaves the low ones to the index.
void RowGrouper::split_into_parts() {
  const std::uint64_t parts = std::min((added_.size() / kRowsPerPart) + 1, kMostSubparts);
  const auto part_of = [parts](const Row& row) { return (row.hash * parts) >> 32U; };
  part_ends_.assign(parts, 0);
  for (const Row& row : added_) ++part_ends_[part_of(row)];
  counts_to_starts(part_ends_);
  by_part_.resize(std::max(by_part_.size(), added_.size()));
  for (const Row& row : added_) by_part_[part_ends_[part_of(row)]++] = row;
  added_.clear();
}

/// Leaves the number of each key's rows in `ends_`, and the rows in the cache.
void RowGrouper::number_keys(std::span<const Row> part) {
  constexpr std::size_t kAhead = 24;
  // A part that is far larger than the others has a hot key, and no more keys than they.
  index_.reset(std::min(2 * part.size(), 4 * kRowsPerPart));
  key_numbers_.resize(part.size());
  first_pairs_.clear();
  ends_.clear();
  for (std::size_t each = 0; each < part.size(); ++each) {
    if (each + kAhead < part.size()) {
      const auto* const ahead = static_cast<const std::byte*>(part[each + kAhead].pair);
      __builtin_prefetch(ahead);
      __builtin_prefetch(ahead + (pair_size_ / 2));
      __builtin_prefetch(ahead + pair_size_ - 1);
    }
    const Row& row = part[each];
    std::uint32_t key =
        index_.find(row.hash, [&](std::uint32_t other) { return keys_.have_same_key(first_pairs_[other], row.pair); });
    if (key == stage::KeyIndex::kVacant) {
      key = static_cast<std::uint32_t>(ends_.size());
      index_.insert(row.hash, key);
      first_pairs_.push_back(row.pair);
      ends_.push_back(0);
    }
    key_numbers_[each] = key;
    ++ends_[key];
  }
}

void RowGrouper::group(const Visit& visit) {
  split_into_parts();
  std::size_t first = 0;
  for (const std::uint32_t end : part_ends_) {
    const std::span<const Row> part = std::span(by_part_).subspan(first, end - first);
    first = end;
    number_keys(part);
    counts_to_starts(ends_);
    grouped_.resize(part.size());
    numbers_.resize(part.size());
    for (std::size_t each = 0; each < part.size(); ++each) {
      const std::uint32_t place = ends_[key_numbers_[each]]++;
      grouped_[place] = part[each].pair;
      numbers_[place] = part[each].number;
    }
    visit({grouped_, ends_}, numbers_);
  }
}

}  // namespace millrace::state

#include "state/row_grouper.h"

#include <numeric>

namespace millrace::state {

void RowGrouper::add(void* pairs, std::size_t count) {
  const std::size_t first = pairs_.size();
  pairs_.resize(first + count);
  hashes_.resize(first + count);
  for (std::size_t row = 0; row < count; ++row)
    pairs_[first + row] = static_cast<std::byte*>(pairs) + (row * pair_size_);
  keys_.hash_pairs(pairs, count, hashes_.data() + first);
}

/// Leaves the number of each key's rows in `ends_`.
void RowGrouper::number_keys() {
  constexpr std::size_t kPrefetchDistance = 16;
  const std::size_t count = pairs_.size();
  index_.reset(count);
  key_numbers_.resize(count);
  first_pairs_.clear();
  ends_.clear();
  for (std::size_t row = 0; row < count; ++row) {
    if (row + kPrefetchDistance < count) __builtin_prefetch(&index_.home(hashes_[row + kPrefetchDistance]));
    void* const pair = pairs_[row];
    std::uint32_t key =
        index_.find(hashes_[row], [&](std::uint32_t each) { return keys_.have_same_key(first_pairs_[each], pair); });
    if (key == stage::KeyIndex::kVacant) {
      key = static_cast<std::uint32_t>(ends_.size());
      index_.insert(hashes_[row], key);
      first_pairs_.push_back(pair);
      ends_.push_back(0);
    }
    key_numbers_[row] = key;
    ++ends_[key];
  }
}

stage::RowGroups RowGrouper::group() {
  number_keys();
  // Each key's entry starts as the place of its first row, and filling in the rows moves it to their end.
  std::exclusive_scan(ends_.begin(), ends_.end(), ends_.begin(), std::uint32_t{0});
  grouped_.resize(pairs_.size());
  numbers_.resize(pairs_.size());
  for (std::uint32_t row = 0; row < pairs_.size(); ++row) {
    const std::uint32_t place = ends_[key_numbers_[row]]++;
    grouped_[place] = pairs_[row];
    numbers_[place] = row;
  }
  pairs_.clear();
  hashes_.clear();
  return {grouped_, ends_};
}

}  // namespace millrace::state

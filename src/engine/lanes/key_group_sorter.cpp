#include "engine/lanes/key_group_sorter.h"

#include <numeric>

namespace millrace::engine {

void KeyGroupSorter::sort(const stage::KeyCodec& keys, stage::Values& pairs) {
  hashes_.resize(pairs.size());
  rows_.resize(pairs.size());
  keys.hash_keys(pairs, hashes_.data());

  // A counting sort. Counts start two places up, so that filling in the rows leaves each group's start in its place.
  starts_.assign(detail::kKeyGroups + 2, 0);
  for (const std::uint64_t hash : hashes_) ++starts_[detail::key_group_of(hash) + 2];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  for (std::uint32_t row = 0; row < hashes_.size(); ++row)
    rows_[starts_[detail::key_group_of(hashes_[row]) + 1]++] = row;
}

}  // namespace millrace::engine

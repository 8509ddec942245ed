#include "engine/lanes/key_group_sorter.h"

#include <bit>
#include <numeric>

namespace millrace::engine {

void KeyGroupSorter::sort(const stage::KeyCodec& keys, stage::Values& pairs) {
  hashes_.resize(pairs.size());
  rows_.resize(pairs.size());
  keys.hash_keys(pairs, hashes_.data());

  // The key group is the top of the hash, so the bits in which any two hashes differ bound the groups' range.
  const std::uint64_t any = hashes_.empty() ? 0 : hashes_.front();
  std::uint64_t differences = 0;
  for (const std::uint64_t hash : hashes_) differences |= hash ^ any;
  const std::size_t groups = std::bit_ceil(detail::key_group_of(differences) + 1);
  const std::size_t lowest = detail::key_group_of(any) & ~(groups - 1);
  lowest_group_ = lowest;
  end_group_ = lowest + groups;
  if (groups == 1) {
    starts_.assign({0, static_cast<std::uint32_t>(rows_.size())});
    std::iota(rows_.begin(), rows_.end(), 0);
    return;
  }

  // This is a counting sort. Counts start two places up, so that filling in the rows leaves each group's start in its
  // place.
  starts_.assign(groups + 2, 0);
  for (const std::uint64_t hash : hashes_) ++starts_[detail::key_group_of(hash) - lowest + 2];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  for (std::uint32_t row = 0; row < hashes_.size(); ++row)
    rows_[starts_[detail::key_group_of(hashes_[row]) - lowest + 1]++] = row;
}

}  // namespace millrace::engine

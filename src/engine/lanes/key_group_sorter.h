#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "millrace/base/hash.h"
#include "millrace/stage/keyed.h"

namespace millrace::engine {

/// Returns the first key group of a lane. Each lane of a keyed stage owns a range of them.
constexpr std::size_t first_key_group(std::size_t lane, std::size_t lanes) { return lane * detail::kKeyGroups / lanes; }

/// Sorts a batch's rows by key group, and is reused from batch to batch. Its work goes by the range of key groups that
/// the batch has, so a few rows for a narrow lane cost little.
class KeyGroupSorter {
 public:
  void sort(const stage::KeyCodec& keys, stage::Values& pairs);

  /// Every row is in a key group from `lowest_group()` up to `end_group()`.
  std::size_t lowest_group() const { return lowest_group_; }
  std::size_t end_group() const { return end_group_; }

  /// Returns the rows of the key groups from `first` up to `end`.
  std::span<const std::uint32_t> rows(std::size_t first, std::size_t end) const {
    return std::span(rows_).subspan(start_of(first), start_of(end) - start_of(first));
  }

  const std::uint64_t* hashes() const { return hashes_.data(); }

 private:
  std::size_t start_of(std::size_t group) const {
    return starts_[std::clamp(group, lowest_group_, end_group_) - lowest_group_];
  }

  std::size_t lowest_group_ = 0;
  std::size_t end_group_ = 0;
  std::vector<std::uint64_t> hashes_;
  std::vector<std::uint32_t> rows_;
  std::vector<std::uint32_t> starts_;
};

}  // namespace millrace::engine

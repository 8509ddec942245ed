#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "millrace/base/hash.h"
#include "millrace/stage/keyed.h"

namespace millrace::engine {

/// The first key group of a lane. Each lane of a keyed stage owns a range of them.
constexpr std::size_t first_key_group(std::size_t lane, std::size_t lanes) { return lane * detail::kKeyGroups / lanes; }

/// A batch's rows, sorted by key group. Reused from batch to batch.
class KeyGroupSorter {
 public:
  void sort(const stage::KeyCodec& keys, stage::Values& pairs);

  /// The rows of the key groups from `first` up to `end`.
  std::span<const std::uint32_t> rows(std::size_t first, std::size_t end) const {
    return std::span(rows_).subspan(starts_[first], starts_[end] - starts_[first]);
  }

  const std::uint64_t* hashes() const { return hashes_.data(); }

 private:
  std::vector<std::uint64_t> hashes_;
  std::vector<std::uint32_t> rows_;
  std::vector<std::uint32_t> starts_;
};

}  // namespace millrace::engine

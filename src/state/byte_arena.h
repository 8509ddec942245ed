#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <vector>

#include "millrace/coders/heap_size.h"

namespace millrace::state {

/// Keeps byte strings in chunks. It never moves one, so growing takes no long copy.
class ByteArena {
 public:
  /// Returns a copy that lasts as long as the arena.
  std::string_view keep(std::string_view bytes) {
    constexpr std::size_t kSmallestChunk = 64;
    constexpr std::size_t kLargestChunk = std::size_t{32} << 10U;
    if (chunks_.empty() || chunks_.back().capacity() - chunks_.back().size() < bytes.size()) {
      // Chunks grow with the total, so that the unused end of the last stays a small share.
      const std::size_t size = std::max(bytes.size(), std::clamp(bytes_ / 4, kSmallestChunk, kLargestChunk));
      chunks_.emplace_back().reserve(size);
      bytes_ += sizeof(std::vector<char>) + detail::block_size(size);
    }
    std::vector<char>& chunk = chunks_.back();
    chunk.insert(chunk.end(), bytes.begin(), bytes.end());
    return {chunk.data() + chunk.size() - bytes.size(), bytes.size()};
  }

  std::size_t bytes() const { return bytes_; }

 private:
  std::vector<std::vector<char>> chunks_;  // None grows past its capacity.
  std::size_t bytes_ = 0;
};

}  // namespace millrace::state

#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "state/sorted_run.h"

namespace millrace::state {

/// Pairs on their way to a run. Once a key group has spilled, all its values will be written out anyway; encoding each
/// while it is in the cache is faster than keeping it native, and takes less room.
class EncodedPairs {
 public:
  /// `pair` is the key's bytes, then the value's.
  void add(const Window& window, std::uint64_t hash, std::size_t key_size, std::string_view pair);

  bool empty() const { return windows_.empty(); }
  std::size_t bytes() const { return bytes_; }
  Timestamp earliest_end() const { return empty() ? kNoTime : windows_.begin()->first.end; }

  /// Writes all in order, and forgets them.
  void write(std::size_t page_bytes, RunWriter& run);

 private:
  struct Item {
    std::string_view pair;
    std::uint32_t hash;
    std::uint32_t key_size;

    std::string_view key() const { return pair.substr(0, key_size); }
  };

  std::string_view keep(std::string_view bytes);

  std::map<Window, std::vector<Item>> windows_;
  std::vector<std::vector<char>> chunks_;  // Never grown past their capacity, so views of them last.
  std::size_t bytes_ = 0;
};

}  // namespace millrace::state

#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "state/byte_arena.h"

namespace millrace::state {

/// One window's pairs on their way to a run. Once part of a window has gone to disk, all its values will be written out
/// anyway. Encoding each while it is in the cache is then faster than keeping it native, and takes less room.
class EncodedPairs {
 public:
  struct Pair {
    std::string_view bytes;
    std::uint32_t hash;
    std::uint32_t key_size;

    std::string_view key() const { return bytes.substr(0, key_size); }
    std::string_view value() const { return bytes.substr(key_size); }
  };

  /// `bytes` is the key, then the value.
  void add(std::uint64_t hash, std::size_t key_size, std::string_view bytes) {
    if (key_size > UINT32_MAX) throw std::length_error("a key cannot be larger than 4 GiB");
    if (pairs_.size() == UINT32_MAX) throw std::length_error("a table cannot hold more than 4,294,967,295 values");
    pairs_.push_back({arena_.keep(bytes), static_cast<std::uint32_t>(hash), static_cast<std::uint32_t>(key_size)});
  }

  /// They are in the order in which they were added.
  const std::vector<Pair>& pairs() const { return pairs_; }
  std::size_t bytes() const { return arena_.bytes() + (pairs_.capacity() * sizeof(Pair)); }

 private:
  std::vector<Pair> pairs_;
  ByteArena arena_;
};

}  // namespace millrace::state

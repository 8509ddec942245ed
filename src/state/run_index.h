#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "state/sorted_run.h"

namespace millrace::state {

/// What it takes to find a key in one read, in a run that has one record for each key: the first hash of each block,
/// and a Bloom filter.
class RunIndex {
 public:
  /// Notes the run's next record, which starts at `offset`.
  void add(std::uint32_t hash, std::uint64_t offset);

  /// Sizes the filter for about this many keys. It must be called before `find`. Until then the index keeps every
  /// hash, so a caller that knows the number beforehand calls it first.
  void size_filter(std::size_t expected_keys);

  /// Returns whether `run` has a record of the key. Its value, if it has one, is appended to `value`.
  bool find(const Extent& run, const RecordKey& key, std::string& value) const;

  /// Halves the memory of a finished index. Its blocks become twice as long, and its filter lets more absent keys pass.
  void coarsen();

  std::size_t keys() const { return keys_; }
  std::size_t heap_bytes() const;

 private:
  std::size_t filter_word(std::uint32_t hash) const {
    return ((std::uint64_t{hash} * unfolded_words_) >> 32U) >> folds_;
  }

  std::size_t keys_ = 0;
  std::uint32_t last_hash_ = 0;
  std::vector<std::uint32_t> block_hashes_;
  std::vector<std::uint64_t> block_offsets_;
  std::vector<std::uint64_t> filter_;
  std::size_t unfolded_words_ = 0;
  unsigned folds_ = 0;  // Each fold has joined neighbouring words of the filter.
  std::vector<std::uint32_t> unfiltered_hashes_;
};

}  // namespace millrace::state

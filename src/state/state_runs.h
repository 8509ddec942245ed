#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "state/sorted_run.h"

namespace millrace::state {

/// A run of one record for each key, with what it takes to find a key in one read: the first hash of each block, and a
/// Bloom filter. A record with no value says that the key was removed.
class IndexedRun {
 public:
  /// For about `expected_keys`, which are then noted in order.
  explicit IndexedRun(std::size_t expected_keys);
  void note(std::uint32_t hash, std::uint64_t offset);
  void set_extent(Extent extent) { extent_ = std::move(extent); }

  /// Whether the run has a record of the key. Its value, if it has one, is appended to `value`.
  bool find(const RecordKey& key, std::string& value) const;

  const Extent& extent() const { return extent_; }
  std::size_t keys() const { return keys_; }
  std::size_t bytes() const;

 private:
  std::size_t filter_word(std::uint32_t hash) const { return (std::uint64_t{hash} * filter_.size()) >> 32U; }

  Extent extent_;
  std::size_t keys_ = 0;
  std::uint32_t last_hash_ = 0;
  std::vector<std::uint32_t> block_hashes_;
  std::vector<std::uint64_t> block_offsets_;
  std::vector<std::uint64_t> filter_;
};

class IndexedRunWriter {
 public:
  IndexedRunWriter(std::size_t expected_keys, SpillWriter& file) : run_(expected_keys), writer_(file) {}

  /// An empty value records a removal.
  void add(const RecordKey& key, std::string_view value);
  IndexedRun finish() &&;

 private:
  IndexedRun run_;
  RunWriter writer_;
};

/// The entries of one key group that are on disk. A newer run's record of a key hides an older one's.
class StateRuns {
 public:
  bool empty() const { return runs_.empty(); }
  const std::vector<IndexedRun>& runs() const { return runs_; }
  std::size_t index_bytes() const;

  /// Sets `value`, to nothing if the key is absent.
  void find(const RecordKey& key, std::string& value) const;

  /// An empty run is ignored.
  void add(IndexedRun run);

  /// Merges the newest runs until each is over twice the size of all that are newer. So there are few, and records that
  /// are hidden take less room than those that are not.
  void compact(std::size_t page_bytes, SpillWriter& file);

  /// Each key that is present, with its value.
  void for_each(std::size_t page_bytes, const std::function<void(const RecordKey&, std::string_view)>& visit) const;

 private:
  /// The newest record of each key in the runs from `first` on, with removals unless nothing is older.
  void scan(std::size_t first, std::size_t page_bytes,
            const std::function<void(const RecordKey&, std::string_view)>& visit) const;

  std::vector<IndexedRun> runs_;
};

}  // namespace millrace::state

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "millrace/stage/grouping.h"
#include "state/run_index.h"
#include "state/slice.h"
#include "state/sorted_run.h"

namespace millrace::state {

/// Says what becomes of several records of one key. By default all are kept, oldest first.
struct MergeRule {
  /// The newest record hides the others, and one with no value says that the key was removed. Such runs are indexed.
  bool keeps_newest = false;

  /// If this is set, the records hold accumulators, which it merges into one.
  stage::Grouper* combiner = nullptr;
};

/// Reads several runs as the one that merging them would give.
class MergedRecords {
 public:
  /// The oldest run comes first.
  MergedRecords(std::vector<Extent> runs, const MergeRule& rule, std::size_t buffer_bytes);

  /// Moves to the next record, and returns whether there is one.
  bool next();

  const RecordKey& key() const { return key_; }
  std::size_t count() const { return count_; }
  std::string_view values() const { return values_; }

  /// Returns the size of all the runs' records that have gone into this one and those before it.
  std::uint64_t bytes_read() const { return bytes_read_; }

 private:
  MergeRule rule_;
  RunMerger merger_;
  RecordKey key_;
  std::string key_bytes_;
  std::size_t count_ = 0;
  std::string values_;
  std::uint64_t bytes_read_ = 0;
};

/// A merge of several runs into one, done a slice at a time.
class RunMerge {
 public:
  struct Options {
    MergeRule rule{};
    std::size_t buffer_bytes = 0;
    std::size_t expected_keys = 0;
    bool drops_removals = false;  ///< No run is older than these, so a removal has nothing left to hide.
  };

  /// The oldest run comes first.
  RunMerge(const std::vector<Extent>& runs, const Options& options);

  /// Returns whether the merge is done.
  bool advance(Slice& slice, SpillWriter& file);

  /// Returns the merged run. The first records of the inputs may have been consumed meanwhile, in the order of a merge.
  /// `unread` is what is left of them, and the result starts at the same record.
  Extent finish(const std::vector<Extent>& unread);
  RunIndex take_index() { return std::move(index_); }

  std::size_t memory_bytes() const { return buffers_bytes_ + index_.heap_bytes(); }

 private:
  /// The same place in the inputs, taken together, and in the output. They differ once records have been combined.
  struct Boundary {
    std::uint64_t input;
    std::uint64_t output;
  };

  Options options_;
  std::size_t buffers_bytes_;
  MergedRecords records_;
  RunWriter run_;
  RunIndex index_;
  std::vector<Boundary> boundaries_{{0, 0}};
};

}  // namespace millrace::state

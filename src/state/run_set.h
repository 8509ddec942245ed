#pragma once

#include <cstddef>
#include <vector>

#include "millrace/stage/grouping.h"
#include "state/sorted_run.h"

namespace millrace::state {

/// Runs that are read as one, from the earliest window on, and merged so that they stay few.
class RunSet {
 public:
  bool empty() const { return runs_.empty(); }
  const std::vector<Extent>& runs() const { return runs_; }

  /// Of the first window; `kNoTime` if there is none.
  Timestamp earliest_end() const { return earliest_end_; }

  /// An empty run is ignored.
  void add(Extent run, Timestamp earliest_end);

  /// Merges whenever `fan_in` runs have been merged equally often, which rewrites the data as seldom as can be.
  void merge_by_tiers(std::size_t fan_in, std::size_t page_bytes, SpillWriter& file);

  /// Merges while the newest run is half the size of the one before, and leaves each key one accumulator. The runs
  /// then take little more than twice the room of the state, however often it is written.
  void merge_accumulators(stage::Grouper& grouper, std::size_t page_bytes, SpillWriter& file);

  /// Forgets what a merger of `runs()` has read.
  void keep_unread(const RunMerger& merger);

 private:
  void merge_last(std::size_t count, stage::Grouper* grouper, std::size_t page_bytes, SpillWriter& file);

  std::vector<Extent> runs_;
  std::vector<std::size_t> merges_;  // How often each run's data has been merged.
  Timestamp earliest_end_ = kNoTime;
};

}  // namespace millrace::state

#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <vector>

#include "engine/budget.h"
#include "engine/encoded_pairs.h"
#include "engine/spill_file.h"
#include "millrace/stage/grouping.h"

namespace millrace::engine {

using WindowTables = std::map<Window, std::unique_ptr<stage::GroupTable>>;

/// A window's only pane, as a grouping emits it.
Stamp on_time_stamp(const Window& window);

/// The part of a key group that is on disk.
class SpilledRuns {
 public:
  bool empty() const { return runs_.empty(); }

  /// Each writes what it is given as one more run, and empties it.
  void add(WindowTables& tables, const SpillLimits& limits, SpillWriter& file);
  void add(EncodedPairs& pairs, const SpillLimits& limits, SpillWriter& file);

  /// Emits and forgets each key of each window that ends by `watermark`.
  void emit(Timestamp watermark, const SpillLimits& limits, stage::Grouper& grouper, stage::Outlet& out);

 private:
  void add_run(Extent run, const SpillLimits& limits, SpillWriter& file);
  void merge_last(std::size_t count, const SpillLimits& limits, SpillWriter& file);

  std::vector<Extent> runs_;
  std::vector<std::size_t> merges_;  // How often each run's data has been merged. Never rises along the vector.
};

}  // namespace millrace::engine

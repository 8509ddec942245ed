#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>

#include "engine/key_group_sorter.h"
#include "engine/spilled_runs.h"
#include "millrace/stage/grouping.h"

namespace millrace::engine {

/// Groups by key and window, and emits each window once the watermark has passed it. One worker at a time.
class GroupingLane {
 public:
  GroupingLane(const stage::GroupingLogic& logic, const SpillLimits& limits) : logic_(logic), limits_(limits) {}

  /// Moves from `pairs`.
  void add(stage::Batch& pairs);

  /// Whether any key group has yet to be fired for `watermark`.
  bool has_due(Timestamp watermark) const;

  /// Emits what is due in one key group, so that other work can come in between.
  void fire_next(Timestamp watermark, stage::Outlet& out, SpillWriter& file);

  /// Writes out the largest key groups, until half the memory is free.
  void spill(SpillWriter& file);

  std::size_t bytes() const;

 private:
  struct KeyGroup {
    WindowTables tables;
    std::size_t table_bytes = 0;
    EncodedPairs encoded;
    SpilledRuns spilled;
    Timestamp fired = kMinTimestamp;

    std::size_t bytes() const { return table_bytes + encoded.bytes(); }
    bool is_due(Timestamp watermark) const { return fired < watermark; }
  };

  void add_rows(KeyGroup& group, stage::Batch& pairs, std::span<const std::uint32_t> rows);
  void encode_rows(KeyGroup& group, stage::Batch& pairs, std::span<const std::uint32_t> rows);
  void spill_group(KeyGroup& group, SpillWriter& file);

  const stage::GroupingLogic& logic_;
  SpillLimits limits_;
  std::unique_ptr<stage::Grouper> grouper_;
  std::map<std::size_t, KeyGroup> groups_;  // Only those that hold something.
  KeyGroupSorter sorter_;
  Encoder scratch_;
};

}  // namespace millrace::engine

#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/lanes/key_group_sorter.h"
#include "engine/lanes/lane.h"
#include "state/frozen_windows.h"
#include "state/row_grouper.h"
#include "state/spilled_runs.h"

namespace millrace::engine {

/// Groups by key and window, and emits each window once, when the watermark has passed it. It never reads a key back
/// before then, so what it spills costs one write and one read.
///
/// Rows of the global window, which only bounded input is grouped in, go to a log for each key group. A log is grouped
/// by itself when the window fires, so its keys fit the cache however many the lane has. A combine uses its table while
/// that is small, and moves a log into it once the log has many rows for each key.
///
/// A snapshot or a spill freezes a key group's tables and starts new ones. The frozen tables are then written in
/// slices, and the group fires no window until that is done.
class GroupingLane final : public KeyGroupLane {
 public:
  static constexpr std::string_view kSchema = "values";

  GroupingLane(const stage::GroupingLogic& logic, const state::SpillLimits& limits)
      : logic_(logic), limits_(limits), merges_values_(logic.merges_values()), policy_{.fan_in = limits.merge_fan_in} {}

  void absorb(stage::Batch& pairs, LaneHost& host) override;
  void fire(LaneHost& host) override;
  void spill(SpillWriter& file) override;
  LaneStatus status() const override;
  void begin_snapshot(StateSnapshot& into, SpillWriter& file) override;
  void write_snapshot(SpillWriter& file) override;
  void compact(SpillWriter& file) override;
  void restore(const StateSnapshot::Part& part, const stage::Evolutions& evolutions, SpillWriter& file) override;
  using KeyGroupLane::restore;

 private:
  using ResidentWindows = state::ResidentWindows;
  using Tables = ResidentWindows::Tables;

  struct KeyGroup {
    KeyGroup(std::uint32_t key_group, const state::CompactionPolicy& policy, std::size_t page_bytes)
        : id(key_group), spilled(policy, page_bytes) {}

    std::size_t bytes() const;

    /// Returns the end of its first window, or `kNoTime` if it has none.
    Timestamp earliest_end() const;

    std::uint32_t id;
    state::ResidentWindows resident;
    std::optional<Tables::iterator> last_used;  ///< It is reset whenever a table is removed.

    /// No window that has been frozen ends after this. Later windows may never have to go to disk.
    Timestamp latest_frozen_end = Timestamp::min();

    /// The oldest is written first. There are at most two: a spill's, and a later snapshot's.
    std::vector<std::unique_ptr<state::FrozenWindows>> frozen;
    bool is_snapshotting = false;  ///< Once nothing is frozen, its runs are those of the snapshot.
    state::RunSet spilled;
  };

  /// Rows of a batch that go to one table.
  struct TableRows {
    KeyGroup* group;
    stage::GroupTable* table;
    std::span<const std::uint32_t> rows;
  };

  stage::Grouper& grouper();
  KeyGroup& group_of(std::size_t id);
  stage::GroupTable& table_of(KeyGroup& group, const Window& window);
  void add_rows(KeyGroup& group, stage::Batch& pairs, std::span<const std::uint32_t> rows, const Window& window);
  void fill_tables(stage::Batch& pairs);
  void add_log_to_table(ResidentWindows& resident) const;
  void encode_rows(KeyGroup& group, stage::Batch& pairs, std::span<const std::uint32_t> rows, const Window& window);

  /// Adds the number of keys that it emits to `fired`, which it keeps within the host's limit.
  void fire_group(KeyGroup& group, std::size_t& fired, LaneHost& host);
  bool can_fire_log(const KeyGroup& group, std::size_t most_keys) const;
  std::size_t fire_log(KeyGroup& group, stage::Outlet& out);
  void keep_spare(Tables::node_type node);

  void freeze(KeyGroup& group) const;

  /// Returns whether all that the group has frozen is now in runs.
  bool write_frozen(KeyGroup& group, state::Slice& slice, SpillWriter& file);
  void use_checkpoint_policy();
  std::vector<state::RunStack*> run_stacks();

  const stage::GroupingLogic& logic_;
  state::SpillLimits limits_;
  bool merges_values_;
  std::unique_ptr<stage::Grouper> grouper_;
  state::CompactionPolicy policy_;
  std::map<std::size_t, KeyGroup> groups_;  // Only those that hold something are here.

  StateSnapshot* snapshot_ = nullptr;  // It is set while the lane is snapshotting.
  bool is_checkpointed_ = false;

  // Cleared tables are kept, since a stream of short windows would otherwise spend its time allocating.
  std::vector<Tables::node_type> spares_;
  std::size_t spare_bytes_ = 0;

  // These are reused from batch to batch.
  KeyGroupSorter sorter_;
  std::vector<TableRows> table_rows_;
  Encoder scratch_;
  std::optional<state::RowGrouper> by_key_;
};

}  // namespace millrace::engine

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
#include "state/spilled_runs.h"

namespace millrace::engine {

/// Groups by key and window, and emits each window once, when the watermark has passed it. It never reads a key back
/// before then, so what it spills costs one write and one read.
class GroupingLane final : public KeyGroupLane {
 public:
  static constexpr std::string_view kSchema = "values";

  GroupingLane(const stage::GroupingLogic& logic, const state::SpillLimits& limits) : logic_(logic), limits_(limits) {}

  void absorb(stage::Batch& pairs, LaneHost& host) override;
  void fire(LaneHost& host) override;
  void spill(SpillWriter& file) override;
  LaneStatus status() const override;
  void begin_snapshot(StateSnapshot& into, SpillWriter& file) override;
  void restore(const StateSnapshot::Part& part, const stage::Evolutions& evolutions, SpillWriter& file) override;
  using KeyGroupLane::restore;

 private:
  struct KeyGroup {
    state::WindowTables tables;
    std::optional<state::WindowTables::iterator> last_used;  // Reset whenever a table is removed.
    std::size_t table_bytes = 0;
    state::EncodedPairs encoded;
    state::RunSet spilled;

    std::size_t bytes() const { return table_bytes + encoded.bytes(); }

    /// Of its first window; `kNoTime` if it has none.
    Timestamp earliest_end() const;
  };

  /// Rows of a batch that go to one table.
  struct Run {
    KeyGroup* group;
    stage::GroupTable* table;
    std::span<const std::uint32_t> rows;
  };

  void fill_tables(stage::Batch& pairs);
  void encode_rows(KeyGroup& group, stage::Batch& pairs, std::span<const std::uint32_t> rows, const Window& window);
  void fire_group(KeyGroup& group, LaneHost& host);
  stage::GroupTable& table_of(KeyGroup& group, const Window& window);
  void keep_spare(state::WindowTables::node_type node);
  /// Leaves the tables of windows that `watermark` has not passed.
  void write_out(KeyGroup& group, Timestamp watermark, SpillWriter& file);
  stage::Grouper& grouper();

  const stage::GroupingLogic& logic_;
  state::SpillLimits limits_;
  std::unique_ptr<stage::Grouper> grouper_;
  std::map<std::size_t, KeyGroup> groups_;  // Only those that hold something.
  std::vector<state::WindowTables::node_type>
      spares_;  // Cleared tables: a stream of short windows would mostly allocate.
  std::size_t spare_bytes_ = 0;
  KeyGroupSorter sorter_;
  std::vector<Run> runs_;
  Encoder scratch_;
};

}  // namespace millrace::engine

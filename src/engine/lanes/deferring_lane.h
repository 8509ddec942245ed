#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <span>

#include "engine/lanes/key_group_sorter.h"
#include "engine/lanes/keyed_lane.h"
#include "engine/lanes/session_sweep.h"
#include "millrace/graph/graph.h"
#include "state/row_log.h"

namespace millrace::engine {

/// Runs a keyed step of a bounded job one key group at a time, once all its input has come.
///
/// A keyed lane would keep an entry for every key until the end, and miss the cache for each element. This lane only
/// logs the rows. At the end it sorts a key group's rows by key, and sweeps them into sessions or gives them to a keyed
/// lane key by key. A key group that is too large to sort goes to the keyed lane as it came, since that can spill.
///
/// A stateful step may have far less state than input. So its rows go straight to the keyed lane while that is small,
/// and a log that has many rows for each key is handed over early.
///
/// It cannot be saved in a checkpoint.
class DeferringLane final : public KeyGroupLane {
 public:
  /// Whether the step emits the same if it sees no watermark, and no time pass, before its input ends.
  static bool can_run(const graph::Graph& graph, const graph::Step& step);

  DeferringLane(const graph::Graph& graph, const graph::Step& step, const state::SpillLimits& limits);

  void absorb(stage::Batch& pairs, LaneHost& host) override;
  void fire(LaneHost& host) override;
  void spill(SpillWriter& file) override;
  void compact(SpillWriter& file) override { keyed_.compact(file); }
  LaneStatus status() const override;

  // These throw `std::logic_error`.
  void begin_snapshot(StateSnapshot& into, SpillWriter& file) override;
  void restore(const StateSnapshot::Part& part, const stage::Evolutions& evolutions, SpillWriter& file) override;
  using KeyGroupLane::restore;

 private:
  /// The rows of one key group. Those on disk are the older.
  struct Deferred {
    bool empty() const { return stored.empty() && log.empty(); }

    std::list<Extent> stored{};
    std::size_t stored_bytes = 0;  ///< What those took in memory.
    state::RowLog log{true};
    bool is_handed_over = false;  ///< The keyed lane is to have all its rows, and may have some already.
  };
  using Groups = std::map<std::uint32_t, Deferred>;

  bool should_defer(const stage::Batch& pairs);
  void pass_on(stage::Batch& pairs, LaneHost& host, KeyedLane::Rows rows = KeyedLane::Rows::kMoreMayCome);
  stage::Batch take_oldest(Deferred& rows) const;
  void hand_over_some(Groups::iterator group, LaneHost& host);
  void finish_key_by_key(std::span<stage::Batch> chunks, LaneHost& host);
  static void store(Deferred& rows, SpillWriter& file);

  const stage::KeyCodec& keys_;
  const detail::ElementType& type_;
  state::SpillLimits limits_;
  KeyedLane keyed_;
  std::optional<SessionSweep> sessions_;  // It is empty for a stateful DoFn.
  Groups groups_;
  bool is_deferring_;
  bool has_met_unstorable_rows_ = false;
  KeyGroupSorter sorter_;
};

}  // namespace millrace::engine

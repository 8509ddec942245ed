#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "millrace/graph/windowing.h"
#include "millrace/stage/grouping.h"
#include "state/row_grouper.h"

namespace millrace::engine {

/// Finds the sessions of keys whose rows are all at hand. It sorts each key's rows by their windows' starts, and a
/// session then ends at the first row that does not overlap it.
class SessionSweep {
 public:
  /// Whether the windows are sessions that each have one pane, stamped with their end, if the input is bounded.
  static bool can_merge(const graph::Windowing& windowing);

  SessionSweep(const stage::GroupingLogic& logic, const detail::ElementType& pair_type)
      : logic_(logic), pair_type_(pair_type) {}

  /// Moves from the rows.
  void emit(std::span<stage::Batch> chunks, stage::Outlet& out);

  void release_memory();

 private:
  struct Interval {
    Timestamp start;
    Timestamp end;
  };

  struct Row {
    Interval window;
    void* pair;
  };

  void emit_sessions_of_key(stage::Outlet& out);

  const stage::GroupingLogic& logic_;
  const detail::ElementType& pair_type_;
  std::unique_ptr<stage::Grouper> grouper_;

  // These are reused from one key group to the next.
  std::optional<state::RowGrouper> by_key_;
  std::vector<Interval> windows_;
  std::vector<Row> rows_of_key_;
  std::vector<void*> session_;
};

}  // namespace millrace::engine

#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "millrace/graph/trigger.h"

namespace millrace::stage {

/// One node of a trigger, in one window.
struct TriggerProgress {
  bool finished = false;
  std::int64_t value = 0;  ///< A count of elements, or the processing time that is awaited; 0 for none.
};

/// One for each node, in pre-order.
using TriggerState = std::vector<TriggerProgress>;

/// Beam's trigger semantics. It holds no state of its own, and is thread-safe.
class TriggerMachine {
 public:
  struct Moment {
    bool window_ended;
    Timestamp now;
  };

  /// With `merging`, a part that is not yet in turn sees elements too, since a merge may bring it into turn.
  TriggerMachine(const graph::Trigger& trigger, bool merging);

  TriggerState initial_state() const { return TriggerState(nodes_.size()); }

  void on_elements(std::int64_t count, TriggerState& state, Timestamp now) const { on_elements(0, count, state, now); }
  bool should_fire(const TriggerState& state, Moment moment) const { return should_fire(0, state, moment); }
  void on_fire(TriggerState& state, Moment moment) const { on_fire(0, state, moment); }

  /// The state of the window that takes the place of those in `states`.
  TriggerState merge(const std::vector<const TriggerState*>& states, bool window_ended) const;

  /// The earliest processing time after `now` that some node awaits, or `kNoTime`.
  Timestamp next_processing_time(const TriggerState& state, Timestamp now) const;

 private:
  struct Node {
    graph::Trigger trigger;  // Without its children.
    std::vector<std::size_t> children;
    std::size_t end;  // Of its subtree.
  };

  std::size_t add_node(const graph::Trigger& trigger);
  void on_elements(std::size_t id, std::int64_t count, TriggerState& state, Timestamp now) const;
  bool should_fire(std::size_t id, const TriggerState& state, Moment moment) const;
  void on_fire(std::size_t id, TriggerState& state, Moment moment) const;
  void fire_watermark(std::size_t id, TriggerState& state, Moment moment) const;
  void merge(std::size_t id, const std::vector<const TriggerState*>& states, bool window_ended,
             TriggerState& into) const;
  void reset(std::size_t id, TriggerState& state) const;

  /// The first child that has not finished, or the last.
  std::size_t child_in_turn(std::size_t id, const TriggerState& state) const;

  std::vector<Node> nodes_;
  bool merging_;
};

}  // namespace millrace::stage

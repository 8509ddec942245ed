#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/plan/plan.h"
#include "engine/schedule/stage_set.h"

namespace millrace::engine {

/// Whether a stage's steps may be given more input.
enum class Flow : std::uint8_t {
  kFree,
  kThrottled,  ///< A queue that it feeds is full, and is being drained.
  kStalled,    ///< It awaits a side input, or feeds a full queue that cannot be drained until one is ready.
};

/// Holds back the stages that feed full queues. A stage that some awaited side input depends on is never stalled by a
/// queue, which spills instead; so some stage can always run.
class BackPressure {
 public:
  explicit BackPressure(const Plan& plan) : plan_(plan), stages_(plan.stages.size()) {}

  /// Records how a stage stands, and adds the stages whose flow that changes to `changed`.
  void update(StageId id, bool is_full, bool is_waiting, StageSet& changed);

  Flow flow(StageId id) const { return stages_[id].flow; }

  /// Whether a full lane of `target` holds back only the restrictions of `source` that feed that lane.
  bool holds_back_by_origin(StageId source, StageId target) const;

 private:
  struct Stage {
    bool is_full = false;
    bool is_waiting = false;
    std::size_t needed_by = 0;  ///< How many stages with full queues are waiting on this one.
    Flow flow = Flow::kFree;
  };

  Flow find_flow(StageId id) const;
  void reassess(StageId id, StageSet& changed);

  const Plan& plan_;
  std::vector<Stage> stages_;
};

}  // namespace millrace::engine

#include "engine/recovery/restore_watermarks.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

namespace millrace::engine {
namespace {

/// What the checkpoint says of one stage, and of those after it.
struct SavedProgress {
  bool is_restored = false;
  std::optional<Timestamp> announced{};
  Timestamp received = kMinTimestamp;
  Timestamp reached = kMinTimestamp;        ///< The furthest of its own watermarks.
  Timestamp reached_after = kMinTimestamp;  ///< The furthest of any stage that it feeds.
};

std::vector<SavedProgress> gather_progress(const Plan& plan, const std::vector<StateMatch>& matches) {
  std::vector<SavedProgress> stages(plan.stages.size());
  for (const StateMatch& match : matches) {
    SavedProgress& stage = stages[match.holder->stage];
    stage.is_restored = true;
    stage.announced = match.saved->output_watermark;
    stage.received = std::max(stage.received, match.saved->watermark.value_or(kMinTimestamp));
    stage.reached = std::max(stage.reached, match.saved->reached());
  }
  for (auto id = plan.order.rbegin(); id != plan.order.rend(); ++id) {
    for (const PlannedStage::Port& target : plan.stages[*id].targets) {
      stages[*id].reached_after =
          std::max({stages[*id].reached_after, stages[target.stage].reached, stages[target.stage].reached_after});
    }
  }
  return stages;
}

/// Watermarks only flow downstream, so a source can be behind a step that it feeds only if it was not always there.
void check_joining_source(const graph::Step& head, Timestamp job_watermark) {
  if (job_watermark <= kEndOfGlobalWindow) return;
  throw head.error(
      "this source has yet to be read, but it feeds steps that have finished for good, since the job was draining or "
      "their input had ended. Let the job run to its end without this change; or start afresh, with an empty "
      "checkpoint folder and without the earlier output");
}

}  // namespace

std::vector<RestoredStage> restore_watermarks(const JobSpec& spec, const std::vector<StateMatch>& matches,
                                              JoiningSources& joining_sources) {
  const Plan& plan = spec.plan();
  std::vector<RestoredStage> restored(plan.stages.size());
  const std::vector<SavedProgress> stages = gather_progress(plan, matches);
  for (const StageId id : plan.order) {
    const SavedProgress& saved = stages[id];
    // Version 1 has only keyed steps' watermarks, which every stage before them must have announced.
    const Timestamp announced = saved.announced.value_or(saved.is_restored ? saved.reached_after : kMinTimestamp);
    const bool is_source = plan.stages[id].root == Root::kSplittable || plan.stages[id].producers.empty();
    if (is_source && announced < saved.reached_after) {
      check_joining_source(spec.head_of(id), saved.reached_after);
      joining_sources.add(id, saved.reached_after);
    }
    restored[id] = {
        .received = saved.received, .seen = std::max(announced, saved.reached_after), .announced = announced};
  }
  return restored;
}

}  // namespace millrace::engine

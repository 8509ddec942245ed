#include "engine/recovery/capture.h"

#include <algorithm>
#include <utility>

#include "engine/plan/lineage.h"

namespace millrace::engine {

using checkpoint::Role;

Capture::Capture(const SavedParts& job, const std::vector<StateHolder>& holders, const PausedJob& paused,
                 SpillWriter& file)
    : job_(job), lanes_(paused.stages.size()) {
  for (StageId id = 0; id < lanes_.size(); ++id) {
    const auto& lanes = job.lanes.of(id);
    lanes_[id].resize(lanes.size());
    save_state_of(job.spec.head_of(id), [&] {
      for (std::size_t index = 0; index < lanes.size(); ++index) lanes[index]->begin_snapshot(lanes_[id][index], file);
    });
  }
  for (const StateHolder& holder : holders) {
    if (holder.role == Role::kImpulse) {
      capture_impulse(holder, paused, file);
    } else if (holder.role == Role::kKeyed) {
      add(holder, paused).step.watermark = paused.stages[holder.stage].received;
    } else {
      save_state_of(*holder.step, [&] { capture_queues(holder, paused, file); });
    }
  }
}

CapturedState& Capture::add(const StateHolder& holder, const PausedJob& paused) {
  CapturedState& added = captured_.emplace_back(CapturedState{&holder, holder.describe()});
  added.step.output_watermark = paused.stages[holder.stage].announced;
  return added;
}

void Capture::capture_impulse(const StateHolder& holder, const PausedJob& paused, SpillWriter& file) {
  // One that has yet to fire is left out, and so fires in the next run.
  if (job_.queues[holder.stage].rows() != 0) return;
  CapturedState& impulse = add(holder, paused);

  // A stream outlives its bounded input. Once that has been read, the stream would not notice a change if it ran on,
  // and need not if it is resumed.
  const Plan& plan = job_.spec.plan();
  const auto has_taken_all = [&](StageId id) { return plan.stages[id].streaming || paused.stages[id].is_complete; };
  if (plan.streaming && std::ranges::all_of(downstream_of(plan, holder.stage), has_taken_all)) return;
  if (std::optional<Extent> list = job_.input_files.snapshot(holder.stage, file))
    impulse.state.parts.push_back({0, std::move(*list)});
}

void Capture::capture_queues(const StateHolder& holder, const PausedJob& paused, SpillWriter& file) {
  StageQueues& queues = job_.queues[holder.stage];
  if (holder.is_transient && queues.rows() == 0) return;
  std::vector<StateSnapshot::Part>& parts = add(holder, paused).state.parts;
  const PlannedStage& stage = job_.spec.stage(holder.stage);
  queues.for_each([&](std::size_t, QueuedBatch& batch) {
    parts.push_back({.key_group = 0, .data = batch.store(file)});
    if (stage.is_keyed()) parts.back().watermark = batch.watermark;
  });
  if (stage.root != Root::kSplittable) return;
  std::vector<Extent> restrictions;
  job_.scheduler.store_parked(holder.stage, file, restrictions);
  for (Extent& restriction : restrictions) parts.push_back({0, std::move(restriction)});
}

void Capture::write_snapshots(SpillWriter& file) {
  for (StageId id = 0; id < lanes_.size(); ++id) {
    for (const std::unique_ptr<Lane>& lane : job_.lanes.of(id)) {
      save_state_of(job_.spec.head_of(id), [&] {
        while (lane->status().is_snapshotting) lane->write_snapshot(file);
      });
    }
  }
}

std::vector<CapturedState> Capture::finish() && {
  for (CapturedState& each : captured_) {
    // A keyed stage's queue has a holder of its own. Any other lane holds batches, which are older than its queue's.
    if (job_.spec.stage(each.holder->stage).is_keyed() != (each.holder->role == Role::kKeyed)) continue;
    std::vector<StateSnapshot::Part> parts;
    for (const StateSnapshot& lane : lanes_[each.holder->stage]) {
      parts.insert(parts.end(), lane.parts.begin(), lane.parts.end());
      each.step.holds.insert(each.step.holds.end(), lane.holds.begin(), lane.holds.end());
    }
    each.state.parts.insert(each.state.parts.begin(), parts.begin(), parts.end());
  }
  return std::move(captured_);
}

}  // namespace millrace::engine

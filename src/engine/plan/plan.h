#pragma once

#include <vector>

#include "millrace/graph/graph.h"
#include "millrace/stage/keyed.h"
#include "stage/fusion.h"

namespace millrace::engine {

using stage::Root;
using stage::StageId;

/// A fused stage, with what the embedded engine must know to schedule it. In a bounded job, a stage that publishes
/// awaits all that do not follow publishing.
struct PlannedStage : stage::FusedStage {
  const detail::ElementType* queued_type = nullptr;

  /// The awaited stages and all that they depend on.
  std::vector<StageId> prerequisites{};

  // Only a view has these.
  std::vector<StageId> watchers{};  ///< The `kAwaiting` stages that wait for it.
  std::vector<StageId> readers{};   ///< The stages whose steps read it, if it is unbounded.
  Duration reader_lateness{};       ///< The most lateness that the input of such a step allows.

  bool streaming = false;            ///< Its steps see unbounded data.
  bool is_unbounded_source = false;  ///< It reads such data, rather than passing on what another stage has read.
  bool uses_bundles = false;         ///< One of its steps may keep elements until the end of a bundle.

  /// A `kQueue` stage's input comes in an order that is promised. It then has several lanes, each with one worker at a
  /// time, and all elements of one origin go through the same lane.
  bool keeps_order = false;

  /// Its output has such an order: it is an unbounded source or a keyed step in a stream, or it keeps their order.
  bool has_ordered_output = false;

  /// A stateful step after this `kAwaiting` stage has other windows, and so would see if one window overtook another.
  bool orders_windows = false;

  /// A task's output is queued before the task ends, so that the next on its lanes cannot overtake it. In a batch job
  /// that matters only from one keyed step to another, as from running totals to a sink that keeps the last.
  bool hands_on_each_task = false;

  bool is_keyed() const { return root == Root::kGrouping || root == Root::kKeyed; }
  bool has_state() const { return root != Root::kQueue && root != Root::kSplittable; }

  /// Whether several workers may take from one of its queues at once.
  bool has_shared_queue() const { return !has_state() && !keeps_order; }

  /// Whether taking input in runs the stage's steps, so that it must wait while they cannot run.
  bool emits_on_input() const { return root != Root::kGrouping && root != Root::kView; }
};

struct Plan {
  std::vector<PlannedStage> stages{};
  std::vector<StageId> order{};  ///< Each stage comes after all that it depends on.
  bool streaming = false;
  bool is_scripted = false;  ///< A TestStream sets its watermark and its clock.

  /// The stage that runs a ParDo.
  StageId stage_of(graph::StepId step) const;

  /// The splittable stages that a stage's input comes from, with itself if it is one.
  std::vector<StageId> sources_of(StageId id) const;
};

Plan plan_stages(const graph::Graph& graph);

/// The keys of a stage that `is_keyed`.
const stage::KeyCodec& keys_of(const graph::Graph& graph, const PlannedStage& stage);

}  // namespace millrace::engine

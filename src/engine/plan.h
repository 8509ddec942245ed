#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "millrace/graph/graph.h"
#include "millrace/stage/keyed.h"
#include "stage/executor.h"

namespace millrace::engine {

using StageId = std::size_t;

/// What stands between a stage's queues and its fused steps.
enum class Root : std::uint8_t {
  kQueue,       ///< Nothing: any worker takes any batch, unless the stage keeps order.
  kSplittable,  ///< Nothing, but each element is a restriction, and a task of its own.
  kGrouping,    ///< Tables by key and window, each of which is emitted once, as the watermark passes.
  kKeyed,       ///< The state and timers of the stage's first step.
  kAwaiting,    ///< Elements whose unbounded side inputs are not ready. The stage has no steps.
  kView,        ///< A view's builder. The stage has no steps.
};

struct PlannedStage {
  /// One of a stage's inputs. Each has a watermark of its own.
  struct Port {
    StageId stage = 0;
    std::size_t index = 0;
  };

  Root root = Root::kQueue;
  graph::StepId head = 0;  ///< The step that made a new stage necessary.
  const detail::ElementType* queued_type = nullptr;
  stage::StageSpec spec{};
  std::vector<StageId> producers{};  ///< By port.
  std::vector<Port> targets{};       ///< By exit.

  /// Stages that must be complete before this one's steps run: its bounded side inputs and, if it publishes in a
  /// bounded job, all others.
  std::vector<StageId> awaited{};

  /// The awaited stages and all that they depend on.
  std::vector<StageId> prerequisites{};

  std::vector<StageId> watched{};   ///< For `kAwaiting`, the views.
  std::vector<StageId> watchers{};  ///< For a view, the reverse.
  std::vector<StageId> readers{};   ///< For a view, the stages whose steps read it.
  Duration reader_lateness{};       ///< The most that the input of such a step allows.

  bool publishes = false;  ///< Its head has stable input.
  bool streaming = false;  ///< Its steps see unbounded data.

  /// For `kQueue`: its input comes in an order that is promised. It has several lanes, each with one worker at a time,
  /// and all elements of one origin go through the same.
  bool keeps_order = false;

  /// Its output has such an order: it is an unbounded source or a keyed step in a stream, or it keeps their order.
  bool has_ordered_output = false;

  /// For `kAwaiting`: a stateful step after it has other windows, and so would see if one window overtook another.
  bool orders_windows = false;

  bool is_keyed() const { return root == Root::kGrouping || root == Root::kKeyed; }
  bool has_state() const { return root != Root::kQueue && root != Root::kSplittable; }

  /// Whether taking input in runs the stage's steps, so that it must wait while they cannot run.
  bool emits_on_input() const { return root != Root::kGrouping && root != Root::kView; }
};

struct Plan {
  std::vector<PlannedStage> stages{};
  std::vector<StageId> order{};  ///< Each stage after all that it depends on.
  bool streaming = false;
};

/// Fuses the graph's steps into as few stages as the model allows.
Plan plan_stages(const graph::Graph& graph);

/// Of a stage that `is_keyed`.
const stage::KeyCodec& keys_of(const graph::Graph& graph, const PlannedStage& stage);

}  // namespace millrace::engine

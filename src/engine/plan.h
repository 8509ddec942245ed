#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "millrace/graph/graph.h"
#include "stage/executor.h"

namespace millrace::engine {

using StageId = std::size_t;

/// What stands between a stage's queues and its fused steps.
enum class Root : std::uint8_t {
  kQueue,       ///< Nothing: any worker takes any batch.
  kSplittable,  ///< Nothing, but each element is a restriction, and a task of its own.
  kGrouping,    ///< Keyed state, which emits as the watermark passes.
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

  /// Stages that must be complete before this one's steps run: its side inputs or, if it publishes, all others.
  std::vector<StageId> awaited{};

  /// The awaited stages and all that they depend on.
  std::vector<StageId> prerequisites{};
};

struct Plan {
  std::vector<PlannedStage> stages{};
  std::vector<StageId> order{};  ///< Each stage after all that it depends on.
};

/// Fuses the graph's steps into as few stages as the model allows.
Plan plan_stages(const graph::Graph& graph);

}  // namespace millrace::engine

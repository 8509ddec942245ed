// Cuts a graph into stages. The embedded engine and the translation for other runners both plan with this.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "millrace/graph/graph.h"
#include "stage/executor.h"

namespace millrace::stage {

using StageId = std::size_t;

/// What stands between a stage's input and its fused steps.
enum class Root : std::uint8_t {
  kQueue,       ///< Nothing does.
  kSplittable,  ///< Nothing does, but each element is a restriction, and a task of its own.
  kGrouping,    ///< The host groups the input by key and window, and the steps get the groups.
  kKeyed,       ///< The host keeps the state and timers of the stage's first step.
  kAwaiting,    ///< The host keeps elements until their unbounded side inputs are ready. The stage has no steps.
  kAsync,       ///< The host keeps elements until their calls are answered. The stage has only the step that calls.
  kView,        ///< The host builds a view. The stage has no steps.
};

struct FusedStage {
  /// One of a stage's inputs. Each has a watermark of its own.
  struct Port {
    StageId stage = 0;
    std::size_t index = 0;
  };

  Root root = Root::kQueue;
  graph::StepId head = 0;  ///< The step that made a new stage necessary.
  StageSpec spec{};
  std::vector<StageId> producers{};  ///< The stage that feeds each port.
  std::vector<Port> targets{};       ///< Where each exit leads.
  std::vector<StageId> awaited{};    ///< Stages that must be complete before this one's steps run.
  std::vector<StageId> watched{};    ///< The views that a `kAwaiting` stage waits for.

  bool publishes = false;           ///< Its head has stable input.
  bool follows_publishing = false;  ///< It publishes, or depends on a stage that does.
};

/// What a host does for itself, and so what need not start a stage.
struct FusionRules {
  /// Triggers are run as a step of the stage. Otherwise the host does every grouping.
  bool runs_triggers = false;

  /// A stage can have several producers, so a Flatten needs a stage only where user code follows it.
  bool merges_inputs = false;

  /// A whole stage can be made to wait for side inputs. Otherwise each step that has any starts a stage.
  bool delays_stages = false;

  /// The host keeps an asynchronous step's elements. Otherwise that step waits for them at the end of each bundle.
  bool keeps_calls = false;

  /// Steps may join a stage that publishes.
  bool fuses_after_publishing = false;
};

/// Fuses the graph's steps into as few stages as the rules allow. Each stage comes after its producers.
std::vector<FusedStage> fuse_steps(const graph::Graph& graph, const FusionRules& rules);

/// `roots` and all that they read from or wait for, each after its own dependencies.
std::vector<StageId> with_dependencies(const std::vector<FusedStage>& stages, const std::vector<StageId>& roots);

}  // namespace millrace::stage

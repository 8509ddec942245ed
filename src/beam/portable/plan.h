#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "stage/executor.h"

// A runner may cut between any two transforms, which would demand a coder of every element. So we fuse steps
// ourselves, and each fused stage is one ParDo whose inputs and outputs are plain bytes.
namespace millrace::portable {

struct Stage {
  /// What the runner's elements are. A block is a count, then that many encoded values.
  enum class Input : std::uint8_t {
    kBlocks,
    kNothing,  ///< An impulse, in place of a Flatten with no inputs.
    kImpulse,
    kScript,        ///< The number of one of a TestStream's elements.
    kGroups,        ///< A key, and blocks of its values.
    kKeyed,         ///< A key, and a block of one pair, for a stateful step.
    kRestrictions,  ///< A block of one element with its restriction.
    kForeign,       ///< One element from another SDK, in its coder.
  };

  Input input = Input::kBlocks;
  graph::StepId head = 0;  ///< Its first step, or else the step that the runner does just before it.
  stage::StageSpec spec{};
  bool follows_stable_input = false;  ///< Its head has stable input, or comes after a step that has.
};

/// Each stage comes after those that it reads from, and those that follow stable input come last.
std::vector<Stage> plan_stages(const graph::Graph& graph);

// The names of a stage's inputs, outputs, state and timers in Beam's graph.
inline constexpr const char* kMainInput = "main";
inline constexpr const char* kStateId = "entry";
inline constexpr const char* kEventTimers = "event";
inline constexpr const char* kProcessingTimers = "processing";
inline std::string exit_name(std::size_t exit) { return "exit" + std::to_string(exit); }

}  // namespace millrace::portable

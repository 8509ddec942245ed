#pragma once

#include <string>
#include <string_view>

#include "millrace/graph/graph.h"
#include "millrace/options/pipeline_options.h"

namespace millrace::portable {

/// The `--runner_option` by which Flink takes no checkpoints.
inline constexpr std::string_view kNoCheckpoints = "checkpointing_interval=-1";

/// A `--runner_option`, NAME=VALUE, with its name in snake case.
std::string in_beam_spelling(std::string_view option);

/// The runner that a job goes to, and how it will run it. An unknown runner is taken to have the whole model.
struct Target {
  Target(const graph::Graph& graph, const PipelineOptions& options);

  /// Returns a name for messages, such as "Flink in batch mode".
  std::string_view name() const;

  bool fires_triggers() const { return streaming || (runner != RunnerKind::kFlink && runner != RunnerKind::kSpark); }

  /// Whether it makes results durable while the job runs, and repeats work after a failure.
  bool commits() const { return unbounded && !scripted && !checkpoints_are_off && runner != RunnerKind::kPrism; }

  bool finalizes_bundles() const { return commits() || runner == RunnerKind::kPrism; }

  /// Returns whether the runner resumes a restriction, which the worker otherwise does itself. Flink and Spark never
  /// split one, and so have no use for knowing of any that ends. But in streaming mode Flink keeps a bundle's whole
  /// output on its heap, and takes no checkpoint during a bundle.
  bool schedules_restrictions(const graph::Step& step) const {
    if (step.is_unbounded_source() || is_flink_streaming()) return true;
    return runner != RunnerKind::kFlink && runner != RunnerKind::kSpark;
  }

  bool is_flink_streaming() const { return runner == RunnerKind::kFlink && streaming; }

  /// How many checkpoints may be under way at once. Beam's buffers for stable input are sound only with three, and
  /// only our launcher does without them.
  std::size_t concurrent_checkpoints() const { return has_launcher || !has_stable_input ? 1 : 3; }

  /// See `harness::Finalizations`.
  std::size_t rounds_before_finalizing() const { return runner == RunnerKind::kFlink ? concurrent_checkpoints() : 0; }

  RunnerKind runner;
  bool unbounded;
  bool streaming;
  bool scripted;  ///< It has a TestStream.
  bool checkpoints_are_off;
  bool has_stable_input;
  bool has_launcher;  ///< It goes to Flink in a jar of ours, and not through a job server.
};

}  // namespace millrace::portable

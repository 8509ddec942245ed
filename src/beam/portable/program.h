#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "beam/portable/plan.h"
#include "beam/portable/target.h"

namespace millrace::portable {

/// What a worker is told of a stage, because it cannot work that out from the options.
struct StageBriefing {
  CheckpointInfo run{};
  std::map<graph::StepId, std::string> side_input_names{};  ///< The runner's names for the views that it reads.
};

/// A pipeline as both the submitter and each worker build it.
class Program {
 public:
  Program(std::shared_ptr<const graph::Graph> graph, PipelineOptions options);

  const graph::Graph& graph() const { return *graph_; }
  const std::shared_ptr<const graph::Graph>& shared_graph() const { return graph_; }
  const PipelineOptions& options() const { return options_; }
  const Target& target() const { return target_; }
  const std::vector<Stage>& stages() const { return stages_; }

  /// It changes with the executable, and with the graph.
  std::uint64_t fingerprint() const { return executable_hash_ ^ graph_hash_; }

  /// What stands for a stage in Beam's graph: its number, with fingerprints of the executable and of the graph.
  std::string reference_to(std::size_t stage, const StageBriefing& briefing = {}) const;
  static StageBriefing briefing_in(std::string_view reference);

  /// Throws `PipelineError` if the reference came from another executable or another graph.
  const Stage& resolve(std::string_view reference) const;

 private:
  std::shared_ptr<const graph::Graph> graph_;
  PipelineOptions options_;
  Target target_;
  std::vector<Stage> stages_;
  std::uint64_t executable_hash_;
  std::uint64_t graph_hash_;
};

}  // namespace millrace::portable

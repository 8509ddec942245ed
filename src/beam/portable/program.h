#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "beam/portable/plan.h"
#include "beam/portable/target.h"

namespace millrace::portable {

/// A pipeline as both the submitter and each worker build it.
class Program {
 public:
  Program(std::shared_ptr<const graph::Graph> graph, PipelineOptions options);

  const graph::Graph& graph() const { return *graph_; }
  const PipelineOptions& options() const { return options_; }
  const Target& target() const { return target_; }
  const std::vector<Stage>& stages() const { return stages_; }

  /// What stands for a stage in Beam's graph: its number, with fingerprints of the executable and of the graph.
  std::string reference_to(std::size_t stage) const;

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

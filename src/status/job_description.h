#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "millrace/graph/graph.h"
#include "millrace/options/pipeline_options.h"
#include "runner/job_status.h"
#include "status/reading.h"

namespace millrace::status {

/// What does not change about a job that is watched.
class JobDescription {
 public:
  JobDescription(std::shared_ptr<const graph::Graph> graph, runner::Outline outline, PipelineOptions options);

  const graph::Graph& graph() const { return *graph_; }
  const runner::Outline& outline() const { return outline_; }
  const PipelineOptions& options() const { return options_; }

  /// A user's text as it may be shown: without secrets, and with each control character, and each byte that is not
  /// UTF-8, written as \xNN. All text that leaves this folder comes through here.
  std::string shown(std::string_view text) const;

  const std::string& name(graph::StepId step) const { return names_[step]; }

  /// The steps from which the job's sources hand on what they have read.
  const std::vector<graph::StepId>& readers() const { return readers_; }

 private:
  std::shared_ptr<const graph::Graph> graph_;
  runner::Outline outline_;
  PipelineOptions options_;
  std::vector<std::string> names_;
  std::vector<graph::StepId> readers_;
};

}  // namespace millrace::status

#pragma once

#include <string>
#include <vector>

#include "checkpoint/manifest.h"
#include "engine/plan/plan.h"
#include "millrace/options/pipeline_options.h"

namespace millrace::engine {

/// One thing that a checkpoint holds of a stage, as this build of the job defines it.
struct StateHolder {
  static constexpr std::string_view kElements = "elements";

  /// Without its contents.
  checkpoint::SavedStep describe() const;

  StageId stage;
  const graph::Step* step;
  checkpoint::Role role;
  checkpoint::Signature signature{};
  std::optional<CoderTree> key{};
  stage::Schemas schemas{};
  std::optional<checkpoint::SavedDigest> digest{};
};

/// Refuses a job whose state could not be saved, or not be told apart.
std::vector<StateHolder> catalog_state(const graph::Graph& graph, const Plan& plan, const PipelineOptions& options);

}  // namespace millrace::engine

#pragma once

#include <string>
#include <vector>

#include "checkpoint/manifest.h"
#include "engine/plan.h"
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
};

/// Refuses a job whose state could not be saved, or not be told apart.
std::vector<StateHolder> catalog_state(const graph::Graph& graph, const Plan& plan, const PipelineOptions& options);

/// A checkpoint's record of a step, and the holder that it now belongs to.
struct StateMatch {
  const checkpoint::SavedStep* saved;
  const StateHolder* holder;
  stage::Evolutions evolutions;
};

/// Applies `--rename_state` and `--drop_state`. Refuses state that has no holder, or that its holder would misread.
std::vector<StateMatch> match_state(const checkpoint::Manifest& manifest, const std::vector<StateHolder>& holders,
                                    const PipelineOptions& options);

}  // namespace millrace::engine

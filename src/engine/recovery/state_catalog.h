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

  /// Its record in a manifest, without its contents.
  checkpoint::SavedStep describe() const;

  StageId stage;
  const graph::Step* step;
  checkpoint::Role role;
  checkpoint::Signature signature{};
  std::optional<CoderTree> key{};
  stage::Schemas schemas{};
  std::optional<checkpoint::SavedDigest> digest{};

  /// The name by which a checkpoint knows it, which is usually its step's stored name.
  std::string name = step->stored_name;

  /// It is a queue that most checkpoints find empty, and leave out. So its step need not count as one with state.
  bool is_transient = false;

  /// See `checkpoint::SavedStep::step_names`.
  std::optional<std::uint64_t> step_names{};
};

/// Refuses a job whose state could not be saved, or not be told apart.
std::vector<StateHolder> catalog_state(const graph::Graph& graph, const Plan& plan, const PipelineOptions& options);

}  // namespace millrace::engine

#pragma once

#include <vector>

#include "engine/plan/plan.h"
#include "engine/recovery/state_catalog.h"

namespace millrace::flink {

/// What Flink keeps for a job, in the embedded engine's terms, so that the same rules judge a redeploy. Refuses a job
/// whose state could not be told apart.
std::vector<engine::StateHolder> list_holders(const graph::Graph& graph, const engine::Plan& plan,
                                              const PipelineOptions& options);

/// Whether the holder stands for a step's copy of a side input, which is made again if it is missing.
bool is_copy_of_view(const engine::StateHolder& holder);

/// The record of a holder. Only Flink knows how much it has, so that is taken to be something.
checkpoint::SavedStep describe(const engine::StateHolder& holder, const engine::Plan& plan);

}  // namespace millrace::flink

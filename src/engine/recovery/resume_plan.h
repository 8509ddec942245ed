#pragma once

#include <string>
#include <vector>

#include "engine/recovery/state_match.h"

namespace millrace::engine {

/// What a run takes from the latest checkpoint.
struct ResumePlan {
  std::vector<StateMatch> kept{};  ///< Each has a holder.
  bool starts_afresh = false;      ///< The checkpoint has state, and none of it is of use.
  std::vector<std::string> warnings{};
};

/// Decides what can be kept so that each input counts once, or throws `PipelineError` to say why it cannot.
///
/// State is made from input, so it cannot be judged step by step:
/// - Bounded steps that lack some of their state are computed again from their sources. In a batch job, which publishes
///   only at its end, that is always possible.
/// - A source is not read again into a stream that still holds, or has published, what it gave the first time.
ResumePlan plan_resume(std::vector<StateMatch> matches, const std::vector<StateHolder>& holders,
                       const graph::Graph& graph, const Plan& plan);

}  // namespace millrace::engine

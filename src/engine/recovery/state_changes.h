#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/recovery/state_catalog.h"

namespace millrace::engine {

/// How a step's saved state differs from what the step keeps now.
struct StateChanges {
  stage::Evolutions evolutions{};
  std::vector<std::string> lost_fields{};

  /// Why the step cannot take the state, and the ways to keep it. It lacks a full stop, so that more advice may follow.
  std::optional<std::string> refusal{};
};

/// Applies `--rename_field` and `--drop_field`.
StateChanges compare_state(const checkpoint::SavedStep& saved, const StateHolder& holder,
                           const PipelineOptions& options);

}  // namespace millrace::engine

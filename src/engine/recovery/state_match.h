#pragma once

#include <optional>
#include <string>
#include <vector>

#include "checkpoint/folder_reader.h"
#include "engine/job/input_files.h"
#include "engine/recovery/state_catalog.h"

namespace millrace::engine {

/// A checkpoint's record of a step, and what becomes of it.
struct StateMatch {
  const checkpoint::SavedStep* saved = nullptr;
  const StateHolder* holder = nullptr;  ///< Null if no step keeps such state now.
  stage::Evolutions evolutions{};
  std::vector<std::string> lost_fields{};
  std::optional<InputFiles::List> files{};  ///< For an impulse, those that its source had found.

  bool is_dropped = false;  ///< By `--drop_state`.

  /// Why the state can be neither kept nor passed over.
  std::optional<PipelineError> refusal{};
};

/// A checkpoint, and a reader that has listed its data files.
struct ReadableCheckpoint {
  const checkpoint::Manifest& manifest;
  const checkpoint::FolderReader& folder;
};

/// Whether `name` is one of `parts`, or a step within one.
bool is_within_any(std::string_view name, const std::vector<std::string>& parts);

/// Finds the holder of each step in the checkpoint, and compares the two.
///
/// A `--rename_state` or `--drop_state` that the checkpoint lists has had its effect, and was merely left on the
/// command line. It applies again only to state that would otherwise be refused.
std::vector<StateMatch> match_state(const ReadableCheckpoint& saved, const std::vector<StateHolder>& holders,
                                    const Plan& plan, const InputFiles& input_files, const PipelineOptions& options);

/// Says that a source's input has changed, and what to do about it.
std::string refuse_changed_input(const std::string& change, const std::string& impulse, const Plan& plan);

}  // namespace millrace::engine

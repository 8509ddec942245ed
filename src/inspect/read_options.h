#pragma once

#include <string>

#include "checkpoint/folder_reader.h"
#include "inspect/value_type.h"

namespace millrace::inspect {

/// What the commands that decode a checkpoint's state have in common.
struct ReadOptions {
  checkpoint::CheckpointPath path{};
  std::string step{};  ///< It is empty for all steps.
  CoderLayouts coders{};
  std::string temp_location{};  ///< It is empty for the system's temporary folder.
};

/// Calls `read`, and puts the step's name in front of any failure to make sense of its bytes.
void read_state_of(const checkpoint::SavedStep& step, const ReadOptions& options, const std::function<void()>& read);

}  // namespace millrace::inspect

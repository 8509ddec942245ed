#pragma once

#include <optional>
#include <vector>

#include "inspect/data_files.h"
#include "inspect/key_text.h"
#include "inspect/line_output.h"

namespace millrace::inspect {

/// Prints what `parts` hold of a keyed step's state, or only of one key's. Each value, item and timer has a line of its
/// own, so that a key of any size streams.
void dump_keyed_state(const checkpoint::SavedStep& step, const std::vector<checkpoint::Part>& parts,
                      const std::optional<EncodedKey>& only_key, const CoderLayouts& coders, BlobCopier& copier,
                      LineOutput& output);

}  // namespace millrace::inspect

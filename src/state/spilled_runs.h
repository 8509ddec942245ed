#pragma once

#include "millrace/stage/grouping.h"
#include "state/limits.h"
#include "state/run_set.h"

// A grouping's windows on their way back from disk.
namespace millrace::state {

/// Returns the stamp of a window's only pane, as a grouping emits it.
Stamp on_time_stamp(const Window& window);

/// Emits and forgets up to `most_keys` keys of the windows that end by `watermark`, and returns how many.
std::size_t emit_spilled(RunSet& runs, Timestamp watermark, std::size_t most_keys, const SpillLimits& limits,
                         stage::Grouper& grouper, stage::Outlet& out);

}  // namespace millrace::state

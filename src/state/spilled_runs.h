#pragma once

#include "millrace/stage/grouping.h"
#include "state/limits.h"
#include "state/run_set.h"

// A grouping's windows on their way back from disk.
namespace millrace::state {

/// Returns the stamp of a window's only pane, as a grouping emits it.
Stamp on_time_stamp(const Window& window);

/// Emits and forgets each key of each window that ends by `watermark`.
void emit_spilled(RunSet& runs, Timestamp watermark, const SpillLimits& limits, stage::Grouper& grouper,
                  stage::Outlet& out);

}  // namespace millrace::state

#pragma once

#include <map>
#include <memory>

#include "millrace/stage/grouping.h"
#include "state/encoded_pairs.h"
#include "state/limits.h"
#include "state/run_set.h"

// A grouping's tables on their way to disk, and back.
namespace millrace::state {

using WindowTables = std::map<Window, std::unique_ptr<stage::GroupTable>>;

/// A window's only pane, as a grouping emits it.
Stamp on_time_stamp(const Window& window);

/// Each writes what it is given as one run, and forgets it: of the tables, those that `watermark` has passed.
Extent write_run(WindowTables& tables, Timestamp watermark, const SpillLimits& limits, SpillWriter& file);
Extent write_run(EncodedPairs& pairs, const SpillLimits& limits, SpillWriter& file);

/// Emits and forgets each key of each window that ends by `watermark`.
void emit_spilled(RunSet& runs, Timestamp watermark, const SpillLimits& limits, stage::Grouper& grouper,
                  stage::Outlet& out);

}  // namespace millrace::state

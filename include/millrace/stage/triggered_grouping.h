#pragma once

#include <memory>

#include "millrace/graph/windowing.h"
#include "millrace/stage/grouping.h"
#include "millrace/stage/keyed.h"

namespace millrace::stage {

/// A grouping in full generality, as a keyed step: merging windows, triggers, lateness and panes.
std::shared_ptr<const KeyedLogic> make_triggered_grouping(std::shared_ptr<const GroupingLogic> grouping,
                                                          graph::Windowing windowing);

}  // namespace millrace::stage

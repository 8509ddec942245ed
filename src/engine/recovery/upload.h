#pragma once

#include <vector>

#include "checkpoint/store.h"
#include "engine/job/store_watchdog.h"
#include "fs/spill_file.h"

namespace millrace::engine {

/// Copies the extents to new data files, makes those durable, and returns each extent's blob. A few megabytes go into
/// one file, which the calling thread writes. More are divided among several, which background threads write at once.
/// The calling thread must be watched by `watchdog`.
std::vector<checkpoint::Blob> upload_extents(checkpoint::Store& store, const std::vector<Extent>& extents,
                                             StoreWatchdog& watchdog);

}  // namespace millrace::engine

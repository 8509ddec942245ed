#pragma once

#include <map>
#include <vector>

#include "checkpoint/store.h"
#include "engine/job_context.h"
#include "engine/recovery/state_match.h"

namespace millrace::engine {

/// Where a checkpoint already has the bytes of a local extent.
using SavedExtents = std::map<Extent, checkpoint::Blob>;

/// Copies the matched state to local disk, checking it, and hands it to the job's lanes and queues. Throws if a
/// stop or a cancellation cuts that short.
SavedExtents restore_state(JobContext& job, checkpoint::Store& store, const std::vector<StateMatch>& matches,
                           bool was_draining);

/// Queues the one element of each impulse but those that `matches` say have fired.
void fire_impulses(JobContext& job, const std::vector<StateMatch>& matches);

}  // namespace millrace::engine

#pragma once

#include <vector>

#include "checkpoint/folder_reader.h"
#include "engine/job/interruptions.h"
#include "engine/job/job_counters.h"
#include "engine/job/joining_sources.h"
#include "engine/recovery/capture.h"
#include "engine/recovery/saved_extents.h"
#include "engine/recovery/state_match.h"

namespace millrace::engine {

/// The parts of a job that a restore fills, or reports to.
struct RestoredParts : SavedParts {
  JobCounters& counters;
  JoiningSources& joining_sources;
  Interruptions& interruptions;
};

struct Restored {
  SavedExtents saved;
  std::vector<RestoredStage> stages;  ///< The scheduler starts from these.
};

/// Copies the matched state to local disk, checking it, and hands it to the job's lanes and queues. Several threads
/// share that work, unless the state is small. Throws if a stop or a cancellation cuts it short.
Restored restore_state(const RestoredParts& job, const checkpoint::FolderReader& folder,
                       const std::vector<StateMatch>& matches, bool was_draining);

/// Queues the one element of each impulse but those that `matches` say have fired.
void fire_impulses(const SavedParts& job, const std::vector<StateMatch>& matches);

}  // namespace millrace::engine

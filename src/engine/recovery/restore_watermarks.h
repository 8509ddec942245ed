#pragma once

#include <vector>

#include "engine/job/joining_sources.h"
#include "engine/recovery/state_match.h"

namespace millrace::engine {

/// Finds where the checkpoint left every stage's watermarks, so that what was late before is late in the same places
/// now. It notes the sources that are behind the steps that they feed.
///
/// Throws `PipelineError` if a source that is yet to be read feeds a step whose watermark is final.
std::vector<RestoredStage> restore_watermarks(const JobSpec& spec, const std::vector<StateMatch>& matches,
                                              JoiningSources& joining_sources);

}  // namespace millrace::engine

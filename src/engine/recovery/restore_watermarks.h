#pragma once

#include <vector>

#include "engine/job_context.h"
#include "engine/recovery/state_match.h"

namespace millrace::engine {

/// Puts every stage's watermarks back where the checkpoint found them, so that what was late before is late in the same
/// places now. Call it once the restored elements are in their queues, since the watermarks must follow those.
///
/// Throws `PipelineError` if a source that is yet to be read feeds a step whose watermark is final.
void restore_watermarks(JobContext& job, const std::vector<StateMatch>& matches);

}  // namespace millrace::engine

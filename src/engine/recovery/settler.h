#pragma once

#include "engine/job_context.h"

namespace millrace::engine {

/// Stands in for the checkpointer of a job that has no checkpoint folder. It saves nothing, but pauses the job now and
/// then to tell its sources what has been delivered. Returns whether it stopped the job, as was requested.
bool settle_until_the_end(JobContext& job);

}  // namespace millrace::engine

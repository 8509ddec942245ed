#pragma once

#include <cstdint>

#include "status/job_description.h"

namespace millrace::status {

/// Returns how many elements the sources have emitted in this run.
std::int64_t elements_read(const JobDescription& job, const runner::JobStatus& status);

/// Returns those of them that no longer wait in the queue after a stream's source. A job's rate is how fast this grows.
///
/// Before a slow step, a source reads many seconds' work at once and then stands still, so its own rate would jump
/// between zero and a peak while the job works steadily. After a resume this starts below zero, by what was queued.
double elements_taken_in(const JobDescription& job, const runner::JobStatus& status);

}  // namespace millrace::status

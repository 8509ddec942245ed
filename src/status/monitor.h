#pragma once

#include <functional>
#include <memory>

#include "runner/job.h"
#include "status/job_description.h"

namespace millrace::status {

/// Does what `MonitorOptions` ask, before, beside and after the job that `start` makes, which must have a status.
std::shared_ptr<runner::Job> start_monitored(JobDescription description,
                                             const std::function<std::shared_ptr<runner::Job>()>& start);

}  // namespace millrace::status

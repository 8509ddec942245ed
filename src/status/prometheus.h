#pragma once

#include <string>

#include "status/job_description.h"

namespace millrace::status {

/// Returns the job's metrics in Prometheus's text format, version 0.0.4. A user's names are labels, which may hold any
/// text.
std::string as_prometheus(const JobDescription& job, const Reading& reading);

}  // namespace millrace::status

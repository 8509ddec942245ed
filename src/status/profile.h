#pragma once

#include <string>

#include "status/job_description.h"

namespace millrace::status {

/// A table of what each step has done.
std::string profile_table(const JobDescription& job, const runner::JobStatus& status);

}  // namespace millrace::status

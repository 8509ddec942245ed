#pragma once

#include <string>

#include "status/job_description.h"

namespace millrace::status {

/// Returns all that the status page shows, as JSON.
std::string page_data(const JobDescription& job, const Reading& reading);

}  // namespace millrace::status

#pragma once

#include <string>

#include "runner/resume_report.h"
#include "status/job_description.h"

namespace millrace::status {

/// Returns the report in the form that `--check_format` asks for.
std::string resume_text(const JobDescription& job, const runner::ResumeReport& report);

}  // namespace millrace::status

#pragma once

#include <string>
#include <vector>

#include "status/job_description.h"

namespace millrace::status {

/// A sentence on what holds a stage's watermark, unless that is an earlier stage.
std::string explain_watermark(const JobDescription& job, const runner::JobStatus& status, std::size_t stage);

struct Stall {
  std::string subject;  ///< It stays the same for as long as the stall lasts.
  runner::Seconds length;
  std::string message;
};

/// What has stood still for `--stall_after`, though it should not.
std::vector<Stall> find_stalls(const JobDescription& job, const runner::JobStatus& status);

}  // namespace millrace::status

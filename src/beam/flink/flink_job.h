#pragma once

#include <memory>
#include <string>

#include "beam/flink/cluster.h"
#include "beam/portable/program.h"
#include "beam/submit/environment.h"
#include "runner/job.h"

namespace millrace::flink {

struct SubmittedJob {
  std::shared_ptr<const portable::Program> program;
  Cluster cluster;
  std::string id;
  std::unique_ptr<submit::Environment> environment{};  ///< It is null unless this process has submitted the job.
};

/// Follows a job by Flink's REST interface, and ends it when asked. While Flink cannot be reached, it waits.
std::shared_ptr<runner::Job> follow_job(SubmittedJob job);

}  // namespace millrace::flink

#pragma once

#include <memory>

#include "beam/portable/program.h"
#include "runner/job.h"

namespace millrace::submit {

/// Gives the job to its runner's job server, and follows it there.
std::shared_ptr<runner::Job> submit_to_job_server(std::shared_ptr<const portable::Program> program);

}  // namespace millrace::submit

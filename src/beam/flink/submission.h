#pragma once

#include <memory>

#include "beam/portable/program.h"
#include "runner/job.h"

namespace millrace::flink {

/// Gives the job to Flink with no job server, or attaches to it if Flink runs it already. For `--output_jar` and
/// `--check_resume` it runs nothing, and throws `HelpRequested` with what it has to say.
std::shared_ptr<runner::Job> submit_job(std::shared_ptr<const portable::Program> program);

}  // namespace millrace::flink

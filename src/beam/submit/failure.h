// Makes sense of what a runner says of a failure, which is mostly stack traces.
#pragma once

#include <string>

#include "beam/portable/program.h"

namespace millrace::submit {

/// Returns a worker's own error, if `said` has one. Otherwise it returns `summary`, or the root cause if that is empty,
/// with advice.
PipelineError explain_failure(const portable::Program& program, const std::string& said, std::string summary = "");

/// The message of the innermost exception in a Java stack trace. Any other text gives its first line.
std::string root_cause(const std::string& trace);

/// Whether the job or its setup is at fault, and not a machine or the network.
bool is_own_fault(const std::string& said);

}  // namespace millrace::submit

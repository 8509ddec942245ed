#pragma once

#include "beam/portable/program.h"

namespace millrace::submit {

/// Throws `PipelineError`, naming the step and the runner, for what the runner cannot do or would silently get wrong.
void refuse_unsupported(const portable::Program& program);

}  // namespace millrace::submit

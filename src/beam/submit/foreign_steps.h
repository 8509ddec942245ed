#pragma once

#include "beam/portable/beam.h"
#include "beam/portable/program.h"
#include "beam/submit/environment.h"

namespace millrace::submit {

/// Replaces the placeholders that `translate` left for other SDKs' work, and adds the files that this needs to
/// `artifacts`. Throws `PipelineError`, which names the step.
void replace_placeholders(const portable::Program& program, model::Pipeline& pipeline, Artifacts& artifacts);

}  // namespace millrace::submit

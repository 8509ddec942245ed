#pragma once

#include "beam/portable/beam.h"
#include "beam/portable/program.h"

namespace millrace::submit {

/// The program must have passed `refuse_unsupported`.
model::Pipeline translate(const portable::Program& program, const model::Environment& environment);

}  // namespace millrace::submit

#pragma once

#include <memory>

#include "millrace/graph/windowing.h"
#include "millrace/stage/operator.h"

namespace millrace::stage {

/// Rewrites a batch's window column, and passes its values on untouched.
std::unique_ptr<Operator> make_window_into(StepContext context, graph::Windowing windowing);

}  // namespace millrace::stage

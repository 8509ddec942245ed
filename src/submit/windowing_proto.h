#pragma once

#include "millrace/graph/windowing.h"
#include "portable/beam.h"

namespace millrace::submit {

/// All but the ids of its coder and environment. The windows must be standard ones.
model::WindowingStrategy to_proto(const graph::Windowing& windowing);

}  // namespace millrace::submit

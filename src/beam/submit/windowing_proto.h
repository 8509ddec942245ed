#pragma once

#include "beam/portable/beam.h"
#include "millrace/graph/windowing.h"

namespace millrace::submit {

/// All but the ids of its coder and environment. The windows must be standard ones.
model::WindowingStrategy to_proto(const graph::Windowing& windowing);

}  // namespace millrace::submit

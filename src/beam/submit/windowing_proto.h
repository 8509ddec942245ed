#pragma once

#include "beam/portable/beam.h"
#include "millrace/graph/windowing.h"

namespace millrace::submit {

/// Fills in all but the ids of the coder and the environment. The windows must be standard ones.
model::WindowingStrategy to_proto(const graph::Windowing& windowing);

}  // namespace millrace::submit

#pragma once

#include "beam/portable/beam.h"
#include "millrace/graph/builder.h"

namespace millrace::expansion {

/// Reads how another SDK's collection is windowed. The builder refuses windows that are not Beam's standard ones.
graph::Windowing read_windowing(const model::WindowingStrategy& strategy, const graph::Builder& builder);

}  // namespace millrace::expansion

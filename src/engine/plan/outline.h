#pragma once

#include "engine/plan/plan.h"
#include "millrace/graph/graph.h"
#include "runner/job_status.h"

namespace millrace::engine {

/// The stages that the graph is fused into, in the order of the plan's `order`.
runner::Outline outline_of(const graph::Graph& graph, const Plan& plan);

}  // namespace millrace::engine

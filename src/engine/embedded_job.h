#pragma once

#include <memory>

#include "engine/plan/plan.h"
#include "millrace/graph/graph.h"
#include "millrace/options/pipeline_options.h"
#include "runner/job.h"

namespace millrace::engine {

/// Starts running the graph on threads of this process. Throws `PipelineError` if it cannot use the checkpoint folder.
std::shared_ptr<runner::Job> start_embedded_job(std::shared_ptr<const graph::Graph> graph, Plan plan,
                                                PipelineOptions options);

}  // namespace millrace::engine

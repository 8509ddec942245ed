#pragma once

#include <memory>

#include "millrace/options/pipeline_options.h"
#include "runner/job.h"

namespace millrace::runner {

using StartJob = std::shared_ptr<Job> (*)(std::shared_ptr<const graph::Graph> graph, PipelineOptions options);

/// Starts a job on any runner but the embedded one. Null unless the program links `Millrace::portable`.
inline constinit StartJob start_remote_job = nullptr;

}  // namespace millrace::runner

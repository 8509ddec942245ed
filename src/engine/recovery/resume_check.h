#pragma once

#include "engine/plan/plan.h"
#include "millrace/options/pipeline_options.h"
#include "runner/resume_report.h"

namespace millrace::engine {

/// Plans a resume from the checkpoint that `--check_resume` names, as a job would. It takes no lock, and writes
/// nothing. Throws if the checkpoint cannot be read.
runner::ResumeReport check_resume(const graph::Graph& graph, const Plan& plan, const PipelineOptions& options);

}  // namespace millrace::engine

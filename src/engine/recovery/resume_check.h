#pragma once

#include <vector>

#include "engine/plan/plan.h"
#include "engine/recovery/resume_plan.h"
#include "millrace/options/pipeline_options.h"
#include "runner/resume_report.h"

namespace millrace::engine {

/// Says what becomes of each step's state, and of each saved one that no step takes.
std::vector<runner::ResumeReport::Step> list_outcomes(const checkpoint::Manifest& manifest,
                                                      const std::vector<StateHolder>& holders,
                                                      const ResumePlan& resume);

/// Plans a resume from the checkpoint that `--check_resume` names, as a job would. It takes no lock, and writes
/// nothing. Throws if the checkpoint cannot be read.
runner::ResumeReport check_resume(const graph::Graph& graph, const Plan& plan, const PipelineOptions& options);

}  // namespace millrace::engine

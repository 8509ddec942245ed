#include "engine/recovery/resume_check.h"

#include <algorithm>
#include <vector>

#include "engine/recovery/resume_plan.h"

namespace millrace::engine {

using runner::ResumeReport;

std::vector<ResumeReport::Step> list_outcomes(const checkpoint::Manifest& manifest,
                                              const std::vector<StateHolder>& holders, const ResumePlan& resume) {
  std::vector<ResumeReport::Step> steps;
  for (const StateHolder& holder : holders) {
    const auto match = std::ranges::find(resume.kept, &holder, &StateMatch::holder);
    ResumeReport::Step step{holder.name, "new"};
    if (match != resume.kept.end()) {
      step.outcome = match->evolutions.empty() ? "kept" : "converted";
      if (match->saved->name != holder.name) step.saved_name = match->saved->name;
    }
    // A step's queue is told of only if it is all that the step keeps.
    const bool is_listed = !steps.empty() && steps.back().name == step.name;
    if (!is_listed && (!holder.is_transient || match != resume.kept.end())) steps.push_back(std::move(step));
  }
  for (const checkpoint::SavedStep& saved : manifest.steps) {
    if (saved.has_state() && std::ranges::count(resume.kept, &saved, &StateMatch::saved) == 0)
      steps.push_back({saved.name, "discarded"});
  }
  return steps;
}

ResumeReport check_resume(const graph::Graph& graph, const Plan& plan, const PipelineOptions& options) {
  const auto path = checkpoint::CheckpointPath::parse(options.check_resume);
  checkpoint::FolderReader folder(path.folder);
  const checkpoint::Manifest manifest = folder.find_manifest(path.id);
  folder.list_data_files();

  ResumeReport report{.checkpoint = manifest.id};
  try {
    const std::vector<StateHolder> holders = catalog_state(graph, plan, options);
    const InputFiles input_files(graph, plan, options);
    const ResumePlan resume =
        plan_resume(match_state({manifest, folder}, holders, plan, input_files, options), holders, graph, plan);
    report.steps = list_outcomes(manifest, holders, resume);
    report.warnings = resume.warnings;
  } catch (const PipelineError& error) {
    report.refusal = error.what();
  }
  return report;
}

}  // namespace millrace::engine

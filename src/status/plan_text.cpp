#include "status/plan_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <vector>

#include "status/figures.h"

namespace millrace::status {
namespace {

/// Returns text such as "; from stages 1, 2". People count from 1.
std::string mention(std::string_view relation, std::vector<std::size_t> stages) {
  if (stages.empty()) return "";
  for (std::size_t& stage : stages) ++stage;
  return fmt::format("; {} stage{} {}", relation, stages.size() == 1 ? "" : "s", fmt::join(stages, ", "));
}

std::string remarks_on(const JobDescription& job, const graph::Step& step) {
  std::vector<std::string> remarks;
  if (step.is<graph::WindowInto>())
    remarks.push_back(job.shown(job.graph().collections[step.outputs.front()].windowing.describe_windows()));
  for (const graph::StepId view : step.side_inputs) remarks.push_back("reads " + job.name(view));
  return remarks.empty() ? "" : fmt::format("  ({})", fmt::join(remarks, "; "));
}

/// Graphviz would read an entity in a label.
std::string dot_label(std::string_view shown) {
  std::string text;
  for (const char c : shown) text += c == '&' ? "&amp;" : std::string(1, c);
  return "label=" + in_quotes(text);
}

}  // namespace

std::string plan_as_text(const JobDescription& job) {
  std::string text =
      fmt::format("{} job \"{}\": {} steps in {} stages\n", job.graph().is_unbounded() ? "Streaming" : "Batch",
                  job.shown(job.options().job_name), job.graph().steps.size(), job.outline().size());
  for (std::size_t index = 0; index < job.outline().size(); ++index) {
    const runner::StageOutline& stage = job.outline()[index];
    text += fmt::format("\nStage {}: {}{}{}\n", index + 1, stage.start, mention("from", stage.producers),
                        mention("waits for", stage.awaited));
    if (stage.steps.empty()) text += fmt::format("  The input of {}\n", job.name(stage.head));
    for (const graph::StepId step : stage.steps)
      text += fmt::format("  {}{}\n", job.name(step), remarks_on(job, job.graph().steps[step]));
  }
  return text;
}

std::string plan_as_dot(const JobDescription& job) {
  std::string text = "digraph plan {\n  node [shape=box, style=rounded];\n";
  for (std::size_t index = 0; index < job.outline().size(); ++index) {
    const runner::StageOutline& stage = job.outline()[index];
    text += fmt::format("  subgraph cluster_{} {{\n    {};\n   ", index + 1,
                        dot_label(fmt::format("Stage {}: {}", index + 1, stage.start)));
    for (const graph::StepId step : stage.steps) text += fmt::format(" step_{};", step);
    text += "\n  }\n";
  }
  for (const graph::Step& step : job.graph().steps) {
    text += fmt::format("  step_{} [{}];\n", step.id, dot_label(job.name(step.id)));
    for (const graph::CollectionId input : step.inputs)
      text += fmt::format("  step_{} -> step_{};\n", job.graph().collections[input].producer, step.id);
    for (const graph::StepId view : step.side_inputs)
      text += fmt::format("  step_{} -> step_{} [style=dashed];\n", view, step.id);
  }
  return text + "}\n";
}

}  // namespace millrace::status

#include "status/resume_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <vector>

#include "base/json_text.h"
#include "status/figures.h"

namespace millrace::status {
namespace {

std::string report_as_lines(const JobDescription& job, const runner::ResumeReport& report) {
  if (report.refusal)
    return fmt::format("This program cannot resume from checkpoint {}: {}\n", report.checkpoint,
                       job.shown(*report.refusal));
  std::string text = fmt::format("This program can resume from checkpoint {}.\n", report.checkpoint);
  for (const runner::ResumeReport::Step& step : report.steps) {
    text += fmt::format("  {:<9}  {}", step.outcome, job.shown(step.name));
    text += step.saved_name.empty() ? "\n" : fmt::format(" (was {})\n", job.shown(step.saved_name));
  }
  for (const std::string& warning : report.warnings) text += fmt::format("warning: {}\n", job.shown(warning));
  return text;
}

std::string report_as_json(const JobDescription& job, const runner::ResumeReport& report) {
  const auto quoted = [&job](const std::string& text) {
    return text.empty() ? "null" : detail::as_json_string(job.shown(text));
  };
  std::vector<std::string> steps;
  steps.reserve(report.steps.size());
  for (const runner::ResumeReport::Step& step : report.steps) {
    steps.push_back(fmt::format(R"({{"name":{},"outcome":"{}","saved_name":{}}})", quoted(step.name), step.outcome,
                                quoted(step.saved_name)));
  }
  std::vector<std::string> warnings;
  warnings.reserve(report.warnings.size());
  for (const std::string& warning : report.warnings) warnings.push_back(quoted(warning));
  return fmt::format(R"({{"checkpoint":{},"can_resume":{},"refusal":{},"steps":[{}],"warnings":[{}]}})"
                     "\n",
                     report.checkpoint, !report.refusal, quoted(report.refusal.value_or("")), fmt::join(steps, ","),
                     fmt::join(warnings, ","));
}

}  // namespace

std::string resume_text(const JobDescription& job, const runner::ResumeReport& report) {
  return job.options().check_format == "json" ? report_as_json(job, report) : report_as_lines(job, report);
}

}  // namespace millrace::status

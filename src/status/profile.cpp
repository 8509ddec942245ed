#include "status/profile.h"

#include <fmt/format.h>

#include "status/figures.h"

namespace millrace::status {

std::string profile_table(const JobDescription& job, const runner::JobStatus& status) {
  constexpr std::string_view kRow = "{:>14} {:>14} {:>9} {:>6} {:>9}  {}\n";
  runner::Seconds busy{};
  for (const runner::StepStatus& step : status.steps) busy += step.busy;
  std::string text =
      fmt::format("Profile of \"{}\": {} elapsed, and {} in steps on {} worker{}\n", job.shown(job.options().job_name),
                  short_time(status.elapsed), short_time(busy), status.workers, status.workers == 1 ? "" : "s");
  text += fmt::format(kRow, "Elements in", "Elements out", "Seconds", "Share", "Spilled", "Step");
  for (graph::StepId id = 0; id < status.steps.size(); ++id) {
    const runner::StepStatus& step = status.steps[id];
    text += fmt::format(kRow, step.received, step.emitted, fmt::format("{:.3f}", step.busy.count()),
                        fmt::format("{:.0f}%", busy.count() > 0 ? 100 * step.busy / busy : 0),
                        short_bytes(static_cast<double>(step.spilled_bytes)), job.name(id));
  }
  return text;
}

}  // namespace millrace::status

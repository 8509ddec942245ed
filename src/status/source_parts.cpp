#include "status/source_parts.h"

#include <algorithm>
#include <functional>
#include <tuple>

namespace millrace::status {

std::vector<SourcePart> source_parts(const JobDescription& job, const MetricResults& metrics) {
  std::vector<SourcePart> parts;
  for (const MetricResult<PartReport>& each : metrics.parts) {
    const PartReport& part = each.value;
    parts.push_back(
        {job.shown(each.step), job.shown(part.name), part.time_behind, part.records_behind, part.bytes_behind});
  }
  std::ranges::stable_sort(parts, std::greater(), [](const SourcePart& part) {
    return std::tie(part.time_behind, part.records_behind, part.bytes_behind);
  });
  return parts;
}

std::optional<PartReport> part_that_holds(const JobDescription& job, const MetricResults& metrics, graph::StepId step,
                                          Timestamp watermark) {
  std::optional<PartReport> holder;
  for (const MetricResult<PartReport>& each : metrics.parts) {
    const PartReport& part = each.value;
    if (each.step != job.graph().steps[step].name || !part.holds_watermark_at || *part.holds_watermark_at > watermark)
      continue;
    // Of parts that hold it at the same time, one with a reason is the one that someone must act on.
    if (!holder || holder->reason.empty()) holder = part;
  }
  if (holder) holder->name = job.shown(holder->name);
  return holder;
}

}  // namespace millrace::status

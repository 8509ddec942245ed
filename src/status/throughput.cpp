#include "status/throughput.h"

#include <algorithm>
#include <vector>

namespace millrace::status {

std::int64_t elements_read(const JobDescription& job, const runner::JobStatus& status) {
  std::int64_t elements = 0;
  for (const graph::StepId step : job.readers()) elements += status.steps[step].emitted;
  return elements;
}

double elements_taken_in(const JobDescription& job, const runner::JobStatus& status) {
  const auto read = static_cast<double>(elements_read(job, status));
  // A source that feeds several queues is only as far as the longest of them.
  std::vector<double> waiting_by_source(status.stages.size());
  for (std::size_t i = 0; i < status.stages.size(); ++i) {
    const runner::StageOutline& stage = job.outline()[i];
    const graph::Step& head = job.graph().steps[stage.head];
    // What waits for a checkpoint has been worked through, and a source's own queue holds no elements.
    if (head.has_stable_input() || head.is_splittable()) continue;
    auto waiting = static_cast<double>(status.stages[i].queued_rows);
    // The steps before the queue may have made several rows of each element.
    if (const auto received = static_cast<double>(status.steps[stage.head].received); received > read)
      waiting *= read / received;
    for (const std::size_t producer : stage.producers) {
      if (!job.graph().steps[job.outline()[producer].head].is_unbounded_source()) continue;
      const double share = waiting / static_cast<double>(stage.producers.size());
      waiting_by_source[producer] = std::max(waiting_by_source[producer], share);
    }
  }
  double taken_in = read;
  for (const double waiting : waiting_by_source) taken_in -= waiting;
  return taken_in;
}

}  // namespace millrace::status

#include "engine/job/joining_sources.h"

#include <fmt/format.h>

#include <utility>

#include "engine/plan/lineage.h"

namespace millrace::engine {

void JoiningSources::add(StageId source, Timestamp job_watermark) {
  Source added{source, job_watermark};
  for (const StageId id : downstream_of(plan_, source)) {
    added.steps_fed.insert(plan_.stages[id].head);
    added.steps_fed.insert(plan_.stages[id].spec.steps.begin(), plan_.stages[id].spec.steps.end());
  }
  const detail::Lock lock(mutex_);
  sources_.push_back(std::move(added));
}

bool JoiningSources::empty() const {
  const detail::Lock lock(mutex_);
  return sources_.empty();
}

void JoiningSources::forget_caught_up(const PausedJob& paused) {
  const detail::Lock lock(mutex_);
  std::erase_if(sources_, [&paused](const Source& source) {
    return paused.stages[source.stage].announced >= source.job_watermark;
  });
}

std::optional<PipelineError> JoiningSources::refuse_late(graph::StepId step) const {
  const detail::Lock lock(mutex_);
  for (const Source& source : sources_) {
    if (!source.steps_fed.contains(step)) continue;
    return graph_.steps[step].error(fmt::format(
        "an element's window has closed, and the source {:?} may be why: it joined the job when the watermark was at "
        "{} already. Keep such elements with SplitLate before this step; or start afresh, with an empty checkpoint "
        "folder and without the earlier output",
        graph_.steps[plan_.stages[source.stage].head].transform, format_time(source.job_watermark)));
  }
  return std::nullopt;
}

}  // namespace millrace::engine

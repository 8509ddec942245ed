#include "status/recorder.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "status/job_summary.h"
#include "status/process_memory.h"
#include "status/throughput.h"

namespace millrace::status {

Recorder::Recorder(const JobDescription& description) : description_(description) {
  last_seconds_.push_back({.steps = std::vector<runner::StepStatus>(description.graph().steps.size())});
}

Reading Recorder::read(runner::Job& job) {
  // With the lock held, nothing that is remembered can be later than this status.
  const detail::Lock lock(mutex_);
  return {job.wait(std::chrono::milliseconds(0)), job.status(), last_seconds_.front(), past_, warnings_.get()};
}

void Recorder::remember(Reading reading) {
  constexpr runner::Seconds kRatesOver{5};
  runner::JobStatus& status = reading.now;
  const detail::Lock lock(mutex_);

  const History::Levels levels = levels_of(reading);
  for (History* history : {&past_.minutes, &past_.day})
    history->add(wall_time(), status.elapsed, elements_taken_in(description_, status), levels);

  if (status.elapsed - next_histograms_at_ >= std::chrono::minutes(1)) {
    past_.histograms = next_histograms_;
    next_histograms_ = std::make_shared<const detail::Histograms>(std::move(status.histograms));
    next_histograms_at_ = status.elapsed;
  }

  last_seconds_.push_back({.elapsed = status.elapsed,
                           .steps = std::move(status.steps),
                           .stages = std::move(status.stages),
                           .share_read = status.share_read});
  while (last_seconds_.size() > 2 && status.elapsed - last_seconds_.front().elapsed > kRatesOver)
    last_seconds_.pop_front();
}

History::Levels Recorder::levels_of(const Reading& reading) {
  const runner::JobStatus& status = reading.now;
  const JobSummary summary(description_, reading);
  History::Levels levels;
  if (summary.watermark_lag) levels[History::kWatermarkLag] = summary.watermark_lag->count();
  // While the sources stand still, the part of the backlog that is known shrinks, though the whole may be growing.
  const bool has_read = elements_read(description_, status) > elements_read(description_, last_seconds_.back());
  if (const std::optional<Backlog>& backlog = summary.backlog; backlog && (has_read || !backlog->may_be_larger)) {
    levels[History::kBacklogElements] = static_cast<double>(backlog->elements);
    if (backlog->time) levels[History::kBacklogSeconds] = backlog->time->count();
    if (backlog->bytes) levels[History::kBacklogBytes] = static_cast<double>(*backlog->bytes);
  }
  levels[History::kStateBytes] = static_cast<double>(summary.state_bytes);
  if (summary.saved_bytes) levels[History::kSavedBytes] = static_cast<double>(*summary.saved_bytes);
  levels[History::kMemoryBytes] = static_cast<double>(resident_bytes());

  // The chart has the longest of the checkpoints since the last look, the latest one, and one that is under way.
  std::optional<runner::Seconds> longest = status.in_checkpoint;
  for (const runner::CheckpointRecord& each : status.checkpoints) {
    if (each.id > charted_checkpoint_ || each.id == status.checkpoints.back().id)
      longest = std::max(longest, std::optional(each.took));
  }
  if (!status.checkpoints.empty()) charted_checkpoint_ = status.checkpoints.back().id;
  if (longest) levels[History::kCheckpointSeconds] = longest->count();
  return levels;
}

}  // namespace millrace::status

#include "status/job_summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "status/figures.h"
#include "status/source_parts.h"

namespace millrace::status {
namespace {

constexpr std::string_view kRunningState = "running";

std::string_view state_of(const Reading& reading) {
  using Phase = runner::JobStatus::Phase;
  switch (reading.state) {
    case JobState::kDone:
      return "done";
    case JobState::kFailed:
      return "failed";
    case JobState::kCancelled:
      return "cancelled";
    case JobState::kStopped:
      return "stopped";
    case JobState::kDrained:
      return "drained";
    case JobState::kRunning:
      break;
  }
  switch (reading.now.phase) {
    case Phase::kAwaitingLease:
      return "waiting for its lease";
    case Phase::kStarting:
      return "starting";
    case Phase::kStopping:
      return "stopping";
    case Phase::kDraining:
      return "draining";
    case Phase::kRunning:
      break;
  }
  return kRunningState;
}

std::string backlog_of(const JobDescription& job, const runner::JobStatus& status) {
  std::optional<runner::Seconds> time;
  std::int64_t elements = 0;
  for (const SourcePart& part : source_parts(job, status.metrics)) {
    time = std::max(time, part.time_behind);
    elements += part.records_behind.value_or(0);
  }
  if (time) return short_time(*time);
  for (const runner::StageStatus& stage : status.stages) elements += static_cast<std::int64_t>(stage.queued_rows);
  return short_count(static_cast<double>(elements));
}

}  // namespace

std::optional<runner::Seconds> lag_of(Timestamp watermark) {
  // A source may stand a margin before or after the start of time.
  if (watermark < kMinTimestamp + std::chrono::years(1000) || watermark >= kEndOfGlobalWindow) return std::nullopt;
  return std::max(wall_time() - watermark, Duration(0));
}

JobSummary::JobSummary(const JobDescription& job, const Reading& reading)
    : state(state_of(reading)), elapsed(reading.now.elapsed) {
  for (const graph::StepId step : job.readers()) rate += reading.rate(step, &runner::StepStatus::emitted);
  if (job.graph().is_unbounded()) {
    read_stream(job, reading.now);
  } else {
    read_batch(job, reading);
  }
  if (!reading.now.checkpoints.empty()) {
    const Duration age = std::max(wall_time() - reading.now.checkpoints.back().completed_at, Duration(0));
    last_checkpoint = short_time(age) + " ago";
  } else if (!job.options().checkpoint_dir.empty()) {
    last_checkpoint = "none yet";
  }
}

void JobSummary::read_batch(const JobDescription& job, const Reading& reading) {
  share_read = reading.now.share_read;
  if (!share_read) return;
  if (const double gain = *share_read - reading.before.share_read.value_or(0); *share_read < 1 && gain > 0)
    time_left = (reading.now.elapsed - reading.before.elapsed) * (1 - *share_read) / gain;
  if (*share_read < 1 || reading.state != JobState::kRunning) return;
  graph::StepId busiest = 0;
  const auto load = [&reading](graph::StepId step) { return reading.rate(step, &runner::StepStatus::busy); };
  for (std::size_t stage = 0; stage < job.outline().size(); ++stage) {
    if (reading.now.stages[stage].is_complete) continue;
    for (const graph::StepId step : job.outline()[stage].steps) {
      if (last_steps.empty() || load(step) > load(busiest)) last_steps = job.name(busiest = step);
    }
  }
}

void JobSummary::read_stream(const JobDescription& job, const runner::JobStatus& status) {
  const auto slowest = std::ranges::min_element(status.stages, {}, &runner::StageStatus::watermark);
  slowest_stage = static_cast<std::size_t>(slowest - status.stages.begin());
  watermark_lag = lag_of(slowest->watermark);
  backlog = backlog_of(job, status);
}

std::string JobSummary::line() const {
  std::vector<std::string> parts;
  if (state != kRunningState) parts.emplace_back(state);
  if (share_read) parts.push_back(fmt::format("{:.0f}% read", std::floor(100 * *share_read)));
  parts.push_back(last_steps.empty() ? short_count(rate) + " elements/s" : "now in " + last_steps);
  if (time_left) parts.push_back(short_time(*time_left) + " left");
  if (slowest_stage) {
    parts.push_back(watermark_lag ? "watermark lag " + short_time(*watermark_lag) : "no watermark");
    parts.push_back("backlog " + backlog);
  } else if (!time_left) {
    parts.push_back(short_time(elapsed) + " so far");
  }
  if (!last_checkpoint.empty()) parts.push_back("checkpoint " + last_checkpoint);
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace millrace::status

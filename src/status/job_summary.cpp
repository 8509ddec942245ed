#include "status/job_summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "runner/state_name.h"
#include "status/figures.h"
#include "status/throughput.h"

namespace millrace::status {
namespace {

constexpr std::string_view kRunningState = "running";

std::string_view state_of(const Reading& reading) {
  using Phase = runner::JobStatus::Phase;
  if (reading.state != JobState::kRunning) return runner::name_of(reading.state);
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

Backlog backlog_of(const JobDescription& job, const runner::JobStatus& status) {
  Backlog backlog;
  for (const MetricResult<PartReport>& each : status.metrics.parts) {
    const PartReport& part = each.value;
    backlog.time = std::max(backlog.time, std::optional<runner::Seconds>(part.time_behind));
    backlog.elements += part.records_behind.value_or(0);
    if (part.bytes_behind) backlog.bytes = backlog.bytes.value_or(0) + *part.bytes_behind;
  }
  for (std::size_t i = 0; i < status.stages.size(); ++i) {
    // A source's queue holds its readers, which are not elements.
    if (job.graph().steps[job.outline()[i].head].is_splittable()) {
      backlog.may_be_larger = backlog.may_be_larger || status.stages[i].is_held_back;
    } else {
      backlog.elements += static_cast<std::int64_t>(status.stages[i].queued_rows);
    }
  }
  return backlog;
}

/// An asynchronous step waits for its calls without a worker. So it shows only by the queue that stays before it.
std::optional<graph::StepId> find_slow_calls(const JobDescription& job, const Reading& reading) {
  for (std::size_t i = 0; i < reading.before.stages.size(); ++i) {
    const graph::StepId head = job.outline()[i].head;
    const runner::StageStatus& now = reading.now.stages[i];
    if (job.graph().steps[head].async_logic() == nullptr || now.is_held_back) continue;
    if (now.queued_rows > 0 && reading.before.stages[i].queued_rows > 0) return head;
  }
  return std::nullopt;
}

std::optional<graph::StepId> find_slowest_step(const JobDescription& job, const Reading& reading) {
  // These are shares of one worker's time.
  constexpr double kSaturated = 0.8;
  constexpr double kNoticeable = 0.05;
  std::optional<graph::StepId> busiest;
  double highest_load = kNoticeable;
  for (graph::StepId step = 0; step < reading.now.steps.size(); ++step) {
    const double load = reading.rate(step, &runner::StepStatus::busy);
    if (load <= highest_load) continue;
    busiest = step;
    highest_load = load;
  }
  if (highest_load >= kSaturated) return busiest;
  const std::optional<graph::StepId> slow_calls = find_slow_calls(job, reading);
  return slow_calls ? slow_calls : busiest;
}

}  // namespace

std::string Backlog::text() const {
  std::string amount = short_count(static_cast<double>(elements));
  if (time) {
    amount = short_time(*time);
  } else if (bytes && *bytes > 0) {
    amount = short_bytes(static_cast<double>(*bytes));
  }
  return may_be_larger ? "at least " + amount : amount;
}

std::optional<runner::Seconds> lag_of(Timestamp watermark) {
  // A source may stand a margin before or after the start of time.
  if (watermark < kMinTimestamp + std::chrono::years(1000) || watermark >= kEndOfGlobalWindow) return std::nullopt;
  return std::max(wall_time() - watermark, Duration(0));
}

JobSummary::JobSummary(const JobDescription& job, const Reading& reading)
    : state(state_of(reading)), elapsed(reading.now.elapsed), slowest_step(find_slowest_step(job, reading)) {
  using Phase = runner::JobStatus::Phase;
  is_ready = reading.state == JobState::kRunning &&
             (reading.now.phase == Phase::kRunning || reading.now.phase == Phase::kAwaitingLease);
  if (const runner::Seconds time = reading.now.elapsed - reading.before.elapsed; time.count() > 0)
    rate = std::max(elements_taken_in(job, reading.now) - elements_taken_in(job, reading.before), 0.0) / time.count();
  if (job.graph().is_unbounded()) {
    read_stream(job, reading.now);
  } else {
    read_batch(job, reading);
  }
  read_state(job, reading.now);
}

void JobSummary::read_state(const JobDescription& job, const runner::JobStatus& status) {
  if (!status.checkpoints.empty()) {
    checkpoint_number = status.checkpoints.back().id;
    checkpoint_at = status.checkpoints.back().completed_at;
  } else if (status.resumed) {
    checkpoint_number = status.resumed->checkpoint;
    checkpoint_at = status.resumed->taken_at;
  }
  for (const runner::StageStatus& stage : status.stages) {
    state_bytes += stage.state_bytes;
    if (checkpoint_number) saved_bytes = saved_bytes.value_or(0) + stage.saved_bytes;
  }
  if (checkpoint_at) {
    last_checkpoint = short_time(std::max(wall_time() - *checkpoint_at, Duration(0))) + " ago";
  } else if (checkpoint_number) {
    last_checkpoint = "before this run";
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
  if (backlog) {
    parts.push_back(watermark_lag ? "watermark lag " + short_time(*watermark_lag) : "no watermark");
    parts.push_back("backlog " + backlog->text());
  } else if (!time_left) {
    parts.push_back(short_time(elapsed) + " so far");
  }
  if (!last_checkpoint.empty()) parts.push_back("checkpoint " + last_checkpoint);
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace millrace::status

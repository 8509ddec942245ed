#include "status/stalls.h"

#include <fmt/format.h>

#include <algorithm>

#include "status/figures.h"
#include "status/source_parts.h"

namespace millrace::status {
namespace {

using Holder = runner::StageStatus::Holder;

std::string step_and_line(const JobDescription& job, graph::StepId step) {
  return fmt::format("\"{}\" ({})", job.name(step), job.shown(to_string(job.graph().steps[step].line)));
}

/// What keeps a stage from going on, if that is not its first step: a slow call in it, or behind a full queue after it.
std::string hindrance(const JobDescription& job, const runner::JobStatus& status, std::size_t stage) {
  const runner::Seconds slow = std::min<Duration>(job.options().monitor.stall_after, std::chrono::seconds(1));
  std::vector<bool> is_in_the_way(status.stages.size());
  for (std::size_t each = stage; each < status.stages.size(); ++each) {
    const auto waits = [&](std::size_t producer) {
      return is_in_the_way[producer] && status.stages[producer].is_held_back;
    };
    is_in_the_way[each] = each == stage || std::ranges::any_of(job.outline()[each].producers, waits);
    for (const graph::StepId step : job.outline()[each].steps) {
      if (is_in_the_way[each] && step != job.outline()[stage].head && status.steps[step].in_present_call >= slow)
        return ", and is itself waiting for step " + step_and_line(job, step);
    }
  }
  return status.stages[stage].is_held_back ? ", and is itself held back by the steps after it" : "";
}

/// Timers, side inputs and checkpoints hold a watermark for as long as the job asks them to, so those are no stalls.
bool is_stalled(const JobDescription& job, const runner::JobStatus& status, std::size_t index) {
  const runner::StageStatus& stage = status.stages[index];
  const Duration limit = job.options().monitor.stall_after;
  return job.outline()[index].is_streaming && !stage.is_complete && stage.watermark_age >= limit &&
         stage.watermark < wall_time() - limit && (stage.holder == Holder::kSource || stage.holder == Holder::kBacklog);
}

}  // namespace

std::string explain_watermark(const JobDescription& job, const runner::JobStatus& status, std::size_t stage) {
  const runner::StageStatus& held = status.stages[stage];
  const graph::StepId head = job.outline()[stage].head;
  const std::string step = step_and_line(job, head);
  const std::string pressure = hindrance(job, status, stage);
  switch (held.holder) {
    case Holder::kSource: {
      const auto part = part_that_holds(job, status.metrics, head, held.watermark);
      if (!part) return fmt::format("the source {} holds it{}", step, pressure);
      const bool explains = pressure.empty() && !part->reason.empty();
      return fmt::format("{} of the source {} holds it{}", part->name, step,
                         explains ? ", since " + part->reason : pressure);
    }
    case Holder::kSideInput:
      return fmt::format("step {} holds it, waiting for a side input", step);
    case Holder::kState:
      return fmt::format("a timer or an unfired pane of step {} holds it", step);
    case Holder::kCheckpoint:
      return fmt::format("step {} holds it, waiting for a checkpoint before it publishes", step);
    case Holder::kBacklog:
      return fmt::format("step {} holds it, still at work on its input{}", step, pressure);
    case Holder::kUpstream:
      break;
  }
  return "";
}

std::vector<Stall> find_stalls(const JobDescription& job, const runner::JobStatus& status) {
  const Duration limit = job.options().monitor.stall_after;
  std::vector<Stall> stalls;
  for (graph::StepId id = 0; id < status.steps.size(); ++id) {
    const runner::Seconds time = status.steps[id].in_present_call;
    if (time < limit) continue;
    stalls.push_back({fmt::format("step {}", id), time,
                      fmt::format("step {} has been running for {} on one batch of its input", step_and_line(job, id),
                                  short_time(time))});
  }
  // Without state, no result waits for the watermark.
  const bool needs_watermark =
      std::ranges::any_of(job.outline(), [](const auto& stage) { return stage.is_streaming && stage.has_state; });
  for (std::size_t index = 0; needs_watermark && index < status.stages.size(); ++index) {
    if (!is_stalled(job, status, index)) continue;
    const runner::StageStatus& stage = status.stages[index];
    const std::string place = stage.watermark == kMinTimestamp
                                  ? "has not begun to move in"
                                  : fmt::format("has stood at {} for", format_time(stage.watermark));
    stalls.push_back({fmt::format("stage {}", index), stage.watermark_age,
                      fmt::format("the watermark {} {}: {}", place, short_time(stage.watermark_age),
                                  explain_watermark(job, status, index))});
  }
  if (status.in_checkpoint && *status.in_checkpoint >= limit) {
    stalls.push_back(
        {"checkpoint", *status.in_checkpoint,
         fmt::format("a checkpoint has been under way for {}; it waits for running steps, and then for its folder",
                     short_time(*status.in_checkpoint))});
  }
  return stalls;
}

}  // namespace millrace::status

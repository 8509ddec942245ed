#include "status/page_data.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "status/figures.h"
#include "status/job_summary.h"
#include "status/source_parts.h"
#include "status/stalls.h"

// The page lays out the graph, and sums it over composites. All else comes to it as tables of finished text.
namespace millrace::status {
namespace {

using Row = std::vector<std::string>;

std::string json_array(const std::vector<std::string>& items) { return fmt::format("[{}]", fmt::join(items, ",")); }

std::string json_texts(Row texts) {
  for (std::string& text : texts) text = in_quotes(text);
  return json_array(texts);
}

std::string json_table(const std::vector<Row>& rows) {
  std::vector<std::string> items(rows.size());
  std::ranges::transform(rows, items.begin(), json_texts);
  return json_array(items);
}

std::string bytes_or_blank(std::uint64_t bytes) { return bytes == 0 ? "" : short_bytes(static_cast<double>(bytes)); }

std::vector<Row> tile_rows(const JobSummary& summary) {
  std::vector<Row> rows{{"Elapsed", short_time(summary.elapsed)},
                        {"Reading", short_count(summary.rate) + " elements/s"}};
  if (summary.share_read) rows.push_back({"Input read", fmt::format("{:.0f}%", std::floor(100 * *summary.share_read))});
  if (summary.time_left) rows.push_back({"Time left", short_time(*summary.time_left)});
  if (summary.slowest_stage) {
    rows.push_back({"Watermark lag", summary.watermark_lag ? short_time(*summary.watermark_lag) : "no watermark"});
    rows.push_back({"Backlog", summary.backlog});
  }
  rows.push_back({"Last checkpoint", summary.last_checkpoint.empty() ? "off" : summary.last_checkpoint});
  return rows;
}

std::vector<Row> stage_rows(const JobDescription& job, const runner::JobStatus& status) {
  std::vector<Row> rows;
  for (std::size_t i = 0; i < status.stages.size(); ++i) {
    const runner::StageStatus& stage = status.stages[i];
    const std::optional<runner::Seconds> lag = lag_of(stage.watermark);
    const char* const flow = stage.is_complete    ? "done"
                             : stage.is_held_back ? "held back"
                             : stage.is_waiting   ? "waiting"
                                                  : "flowing";
    rows.push_back({std::to_string(i + 1), job.name(job.outline()[i].head), flow,
                    lag ? format_time(stage.watermark) : "", lag ? short_time(*lag) : "",
                    stage.queued_rows == 0 ? "" : short_count(static_cast<double>(stage.queued_rows)),
                    bytes_or_blank(stage.state_bytes), bytes_or_blank(stage.saved_bytes)});
  }
  return rows;
}

std::vector<Row> checkpoint_rows(const runner::JobStatus& status) {
  std::vector<Row> rows;
  for (auto each = status.checkpoints.rbegin(); each != status.checkpoints.rend(); ++each) {
    rows.push_back({std::to_string(each->id), format_time(each->completed_at), short_time(each->paused),
                    short_time(each->took), short_bytes(static_cast<double>(each->written_bytes)),
                    short_bytes(static_cast<double>(each->total_bytes))});
  }
  return rows;
}

std::string backlog_of(const SourcePart& part) {
  if (part.time_behind) return short_time(*part.time_behind);
  if (part.records_behind) return fmt::format("{} records", *part.records_behind);
  return part.bytes_behind ? short_bytes(static_cast<double>(*part.bytes_behind)) : "unknown";
}

std::vector<Row> part_rows(const JobDescription& job, const MetricResults& metrics) {
  std::vector<Row> rows;
  for (const SourcePart& part : source_parts(job, metrics)) rows.push_back({part.step, part.name, backlog_of(part)});
  return rows;
}

std::vector<Row> metric_rows(const JobDescription& job, const MetricResults& metrics) {
  std::vector<Row> rows;
  const auto add = [&](const auto& metric, std::string value) {
    rows.push_back({job.shown(metric.name_space + "/" + metric.name), job.shown(metric.step), std::move(value)});
  };
  for (const auto& counter : metrics.counters) add(counter, std::to_string(counter.value));
  for (const auto& gauge : metrics.gauges) add(gauge, std::to_string(gauge.value.value));
  for (const auto& each : metrics.distributions)
    add(each, fmt::format("{} values, from {} to {}, mean {:.4g}", each.value.count, each.value.min, each.value.max,
                          each.value.mean()));
  std::ranges::sort(rows);
  return rows;
}

/// Secret options are not among them. A password in a URL is hidden though it was not declared one.
std::vector<Row> option_rows(const JobDescription& job) {
  std::vector<Row> rows;
  for (const std::string& argument : job.options().resolved_arguments) {
    std::string value = argument.substr(argument.find('=') + 1);
    const std::size_t scheme = value.find("://");
    const std::size_t at = value.rfind('@');
    if (scheme != std::string::npos && at != std::string::npos && at > scheme)
      value.replace(scheme + 3, at - scheme - 3, "[secret]");
    if (!value.empty()) rows.push_back({job.shown(argument.substr(0, argument.find('='))), job.shown(value)});
  }
  return rows;
}

std::string json_steps(const JobDescription& job, const Reading& reading) {
  using runner::StepStatus;
  std::vector<runner::StageStatus> by_head_step(job.graph().steps.size());
  for (std::size_t i = 0; i < job.outline().size(); ++i) {
    runner::StageStatus& sum = by_head_step[job.outline()[i].head];
    sum.state_bytes += reading.now.stages[i].state_bytes;
    sum.is_held_back = sum.is_held_back || reading.now.stages[i].is_held_back;
  }
  std::vector<std::string> steps;
  for (const graph::Step& step : job.graph().steps) {
    std::vector<graph::StepId> producers;
    producers.reserve(step.inputs.size());
    for (const graph::CollectionId input : step.inputs) producers.push_back(job.graph().collections[input].producer);
    const StepStatus& now = reading.now.steps[step.id];
    steps.push_back(fmt::format(
        R"({{"name":{},"line":{},"inputs":[{}],"sideInputs":[{}],"received":{},"emitted":{},"inRate":{},"outRate":{},)"
        R"("load":{},"late":{},"failed":{},"spilledBytes":{},"stateBytes":{},"isHeldBack":{}}})",
        in_quotes(job.name(step.id)), in_quotes(job.shown(to_string(step.line))), fmt::join(producers, ","),
        fmt::join(step.side_inputs, ","), now.received, now.emitted, reading.rate(step.id, &StepStatus::received),
        reading.rate(step.id, &StepStatus::emitted),
        reading.rate(step.id, &StepStatus::busy) / static_cast<double>(reading.now.workers), now.late, now.failed,
        now.spilled_bytes, by_head_step[step.id].state_bytes, by_head_step[step.id].is_held_back));
  }
  return json_array(steps);
}

}  // namespace

std::string page_data(const JobDescription& job, const Reading& reading) {
  const runner::JobStatus& status = reading.now;
  const JobSummary summary(job, reading);
  Row stalls;
  for (Stall& stall : find_stalls(job, status)) stalls.push_back(std::move(stall.message));
  const std::string holder = summary.slowest_stage ? explain_watermark(job, status, *summary.slowest_stage) : "";
  return fmt::format(R"({{"name":{},"state":{},"stalls":{},"watermarkHolder":{},"tiles":{},"steps":{},)"
                     R"("tables":{{"stages":{},"parts":{},"metrics":{},"checkpoints":{},"options":{}}}}})",
                     in_quotes(job.shown(job.options().job_name)), in_quotes(summary.state), json_texts(stalls),
                     in_quotes(holder), json_table(tile_rows(summary)), json_steps(job, reading),
                     json_table(stage_rows(job, status)), json_table(part_rows(job, status.metrics)),
                     json_table(metric_rows(job, status.metrics)), json_table(checkpoint_rows(status)),
                     json_table(option_rows(job)));
}

}  // namespace millrace::status

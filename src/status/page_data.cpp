#include "status/page_data.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "base/json_text.h"
#include "status/figures.h"
#include "status/job_summary.h"
#include "status/percentiles.h"
#include "status/source_parts.h"
#include "status/stalls.h"

// The page draws the charts, lays out the graph, and sums it over composites. All else comes to it as tables of
// finished text.
namespace millrace::status {
namespace {

using Row = std::vector<std::string>;

std::string json_array(const std::vector<std::string>& items) { return fmt::format("[{}]", fmt::join(items, ",")); }

/// A name, and a value that is JSON already.
using Member = std::pair<std::string_view, std::string>;

std::string json_object(const std::vector<Member>& members) {
  std::vector<std::string> items;
  items.reserve(members.size());
  for (const auto& [name, value] : members) items.push_back(fmt::format(R"("{}":{})", name, value));
  return fmt::format("{{{}}}", fmt::join(items, ","));
}

std::string json_texts(Row texts) {
  for (std::string& text : texts) text = detail::as_json_string(text);
  return json_array(texts);
}

std::string json_table(const std::vector<Row>& rows) {
  std::vector<std::string> items(rows.size());
  std::ranges::transform(rows, items.begin(), json_texts);
  return json_array(items);
}

std::string bytes_or_blank(std::uint64_t bytes) { return bytes == 0 ? "" : short_bytes(static_cast<double>(bytes)); }

std::vector<Row> tile_rows(const JobDescription& job, const JobSummary& summary) {
  std::vector<Row> rows{{"Elapsed", short_time(summary.elapsed)}, {"Rate", short_count(summary.rate) + " elements/s"}};
  if (summary.share_read) rows.push_back({"Input read", fmt::format("{:.0f}%", std::floor(100 * *summary.share_read))});
  if (summary.time_left) rows.push_back({"Time left", short_time(*summary.time_left)});
  if (summary.backlog) {
    rows.push_back({"Watermark lag", summary.watermark_lag ? short_time(*summary.watermark_lag) : "no watermark"});
    rows.push_back({"Backlog", summary.backlog->text()});
  }
  rows.push_back({"Slowest step", summary.slowest_step ? job.name(*summary.slowest_step) : "none is busy"});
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
  std::ranges::sort(rows);
  return rows;
}

std::vector<Row> distribution_rows(const JobDescription& job, const Reading& reading) {
  std::vector<Row> rows;
  for (const auto& each : reading.now.metrics.distributions) {
    const auto add = [&](const char* time, const std::optional<Percentiles>& percentiles, const Row& rest) {
      if (!percentiles) return;
      Row row{job.shown(each.name_space + "/" + each.name), job.shown(each.step), time,
              std::to_string(percentiles->count)};
      for (const std::int64_t value : percentiles->values) row.push_back(std::to_string(value));
      row.insert(row.end(), rest.begin(), rest.end());
      rows.push_back(std::move(row));
    };
    add("this run", percentiles_of_run(reading, each),
        {std::to_string(each.value.min), std::to_string(each.value.max), fmt::format("{:.4g}", each.value.mean())});
    if (reading.past.histograms) add("1 to 2 min", recent_percentiles(reading, each), {"", "", ""});
  }
  std::ranges::sort(rows);
  return rows;
}

std::vector<Row> hot_key_rows(const JobDescription& job, const runner::JobStatus& status) {
  std::vector<Row> rows;
  for (std::size_t i = 0; i < status.stages.size(); ++i) {
    for (const runner::HotKey& key : status.stages[i].hot_keys) {
      rows.push_back({job.name(job.outline()[i].head), fmt::format("{:.0f}%", 100 * key.share),
                      key.text.empty() ? "hidden" : job.shown(key.text)});
    }
  }
  return rows;
}

std::vector<Row> sample_rows(const JobDescription& job, const runner::JobStatus& status) {
  std::vector<Row> rows;
  for (graph::StepId id = 0; id < status.steps.size(); ++id) {
    if (!status.steps[id].sample.empty()) rows.push_back({job.name(id), job.shown(status.steps[id].sample)});
  }
  return rows;
}

std::vector<Row> warning_rows(const Warnings& warnings) {
  std::vector<Row> rows;
  rows.reserve(warnings.latest.size());
  for (const Warning& each : warnings.latest) {
    rows.push_back({format_time(each.at), std::to_string(each.times),
                    each.level == LogLevel::kError ? "error: " + each.text : each.text});
  }
  return rows;
}

/// Secret options are not among them.
std::vector<Row> option_rows(const JobDescription& job) {
  std::vector<Row> rows;
  for (const std::string& argument : job.options().resolved_arguments) {
    const std::string value = argument.substr(argument.find('=') + 1);
    if (!value.empty()) rows.push_back({job.shown(argument.substr(0, argument.find('='))), job.shown(value)});
  }
  return rows;
}

std::string json_tables(const JobDescription& job, const Reading& reading) {
  const runner::JobStatus& status = reading.now;
  return json_object({{"warnings", json_table(warning_rows(reading.warnings))},
                      {"stages", json_table(stage_rows(job, status))},
                      {"hotKeys", json_table(hot_key_rows(job, status))},
                      {"parts", json_table(part_rows(job, status.metrics))},
                      {"metrics", json_table(metric_rows(job, status.metrics))},
                      {"distributions", json_table(distribution_rows(job, reading))},
                      {"samples", json_table(sample_rows(job, status))},
                      {"checkpoints", json_table(checkpoint_rows(status))},
                      {"options", json_table(option_rows(job))}});
}

std::string json_resume(const JobDescription& job, const std::optional<runner::ResumeRecord>& resumed) {
  if (!resumed) return "null";
  return json_object({{"checkpoint", std::to_string(resumed->checkpoint)},
                      {"at", detail::as_json_string(format_time(resumed->at))},
                      {"takenAt", resumed->taken_at ? detail::as_json_string(format_time(*resumed->taken_at)) : "null"},
                      {"origin", detail::as_json_string(job.shown(resumed->origin))}});
}

/// Returns an array for each figure, with one entry for each point.
std::string json_history(const History& history) {
  std::vector<std::string> times;
  std::vector<std::string> rates;
  std::array<std::vector<std::string>, History::kLevelCount> levels;
  for (const History::Point& point : history.points()) {
    times.push_back(std::to_string(point.at.time_since_epoch().count()));
    rates.push_back(fmt::format("{:.4g}", point.rate));
    for (std::size_t i = 0; i < levels.size(); ++i) {
      const std::optional<double>& level = point.levels[i];
      levels[i].push_back(level ? fmt::format("{:.4g}", *level) : "null");
    }
  }
  std::vector<Member> members{{"at", json_array(times)}, {"rate", json_array(rates)}};
  for (std::size_t i = 0; i < levels.size(); ++i) members.emplace_back(History::kLevelNames[i], json_array(levels[i]));
  return json_object(members);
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
        detail::as_json_string(job.name(step.id)), detail::as_json_string(job.shown(to_string(step.line))),
        fmt::join(producers, ","), fmt::join(step.side_inputs, ","), now.received, now.emitted,
        reading.rate(step.id, &StepStatus::received), reading.rate(step.id, &StepStatus::emitted),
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
  return json_object({{"name", detail::as_json_string(job.shown(job.options().job_name))},
                      {"state", detail::as_json_string(summary.state)},
                      {"resumed", json_resume(job, status.resumed)},
                      {"stalls", json_texts(stalls)},
                      {"watermarkHolder", detail::as_json_string(holder)},
                      {"showsData", fmt::to_string(job.options().monitor.status_shows_data)},
                      {"tiles", json_table(tile_rows(job, summary))},
                      {"history", json_object({{"minutes", json_history(reading.past.minutes)},
                                               {"day", json_history(reading.past.day)}})},
                      {"steps", json_steps(job, reading)},
                      {"tables", json_tables(job, reading)}});
}

}  // namespace millrace::status

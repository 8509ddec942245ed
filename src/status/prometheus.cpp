#include "status/prometheus.h"

#include <fmt/format.h>

#include <functional>
#include <optional>
#include <set>
#include <string_view>
#include <utility>

#include "base/machine.h"
#include "status/figures.h"
#include "status/job_summary.h"
#include "status/percentiles.h"
#include "status/process_memory.h"
#include "status/source_parts.h"
#include "status/stalls.h"
#include "status/throughput.h"

namespace millrace::status {
namespace {

using runner::StageStatus;
using runner::StepStatus;

/// One metric, whose samples must all come together.
class Family {
 public:
  Family(std::string& text, std::string_view name, std::string_view help) : text_(text), name_(name) {
    text_ += fmt::format("# HELP millrace_{0} {1}\n# TYPE millrace_{0} {2}\n", name, help,
                         name.ends_with("_total") ? "counter" : "gauge");
  }

  void add(const std::string& labels, const auto& value) {
    // Names that differ only in a secret come out alike, and a scrape with a series twice is in error.
    if (labels_.insert(labels).second)
      text_ += fmt::format("millrace_{}{} {}\n", name_, labels.empty() ? "" : "{" + labels + "}", value);
  }
  void add(const std::string& labels, bool value) { add(labels, value ? 1 : 0); }
  void add(const std::string& labels, runner::Seconds value) { add(labels, value.count()); }
  void add(const std::string& labels, Timestamp value) { add(labels, runner::Seconds(value.time_since_epoch())); }

  template <class Value>
  void add(const std::string& labels, const std::optional<Value>& value) {
    if (value) add(labels, *value);
  }

 private:
  std::string& text_;
  std::string_view name_;
  std::set<std::string> labels_;
};

void add_job(const JobDescription& job, const Reading& reading, const JobSummary& summary, std::string& text) {
  static const std::uint64_t usable_memory = detail::usable_memory();
  const runner::JobStatus& status = reading.now;
  Family(text, "job_info", "The job's name and state.")
      .add(fmt::format("name={},state={}", in_quotes(job.shown(job.options().job_name)), in_quotes(summary.state)), 1);
  Family(text, "ready", "1 while /readyz says so.").add("", summary.is_ready);
  Family(text, "uptime_seconds", "Since this run began.").add("", status.elapsed);
  Family(text, "workers", "Worker threads.").add("", status.workers);
  Family(text, "stalls", "Functions, watermarks and checkpoints that stand still.")
      .add("", find_stalls(job, status).size());
  Family(text, "input_read_ratio", "The share of a batch job's input that is read.").add("", summary.share_read);
  Family(text, "watermark_lag_seconds", "Of the stage that is furthest behind the clock.")
      .add("", summary.watermark_lag);
  Family(text, "read_elements_total", "Elements that the sources have emitted.").add("", elements_read(job, status));
  if (summary.backlog) {
    Family(text, "backlog_elements", "Elements in queues, and records that were unread when the sources last looked.")
        .add("", summary.backlog->elements);
  }
  Family(text, "warnings_total", "Warnings and errors that the process has logged.").add("", reading.warnings.total);
  Family(text, "resident_memory_bytes", "The memory that the process has in use.").add("", resident_bytes());
  Family(text, "usable_memory_bytes", "The memory that its machine or control group allows.").add("", usable_memory);
}

void add_resume(const JobDescription& job, const std::optional<runner::ResumeRecord>& resumed, std::string& text) {
  Family(text, "resumed", "1 if this run took up the state of an earlier one.").add("", resumed.has_value());
  if (!resumed) return;
  Family(text, "resume_timestamp_seconds", "When it had restored that state.").add("", resumed->at);
  Family(text, "resume_checkpoint_number", "The checkpoint that it resumed from. A rollback names its origin.")
      .add(resumed->origin.empty() ? "" : "origin=" + in_quotes(job.shown(resumed->origin)), resumed->checkpoint);
}

void add_checkpoint(const JobDescription& job, const runner::JobStatus& status, const JobSummary& summary,
                    std::string& text) {
  if (job.options().checkpoint_dir.empty()) return;
  Family(text, "checkpoint_interval_seconds", "The time that should pass between checkpoints.")
      .add("", runner::Seconds(job.options().checkpoint_interval));
  Family(text, "checkpoint_number", "Of the latest checkpoint.").add("", summary.checkpoint_number);
  Family(text, "checkpoint_timestamp_seconds", "When it was complete.").add("", summary.checkpoint_at);
  Family(text, "checkpoint_size_bytes", "The state that it holds.").add("", summary.saved_bytes);
  if (status.checkpoints.empty()) return;
  const runner::CheckpointRecord& last = status.checkpoints.back();
  Family(text, "checkpoint_duration_seconds", "How long it took.").add("", last.took);
  Family(text, "checkpoint_pause_seconds", "How long it stopped the sources.").add("", last.paused);
}

void add_steps(const JobDescription& job, const runner::JobStatus& status, std::string& text) {
  const auto add = [&](std::string_view name, std::string_view help, auto StepStatus::* field) {
    Family family(text, name, help);
    for (graph::StepId id = 0; id < status.steps.size(); ++id)
      family.add("step=" + in_quotes(job.name(id)), status.steps[id].*field);
  };
  add("step_input_elements_total", "Elements sent to a step.", &StepStatus::received);
  add("step_output_elements_total", "Elements that it emitted.", &StepStatus::emitted);
  add("step_busy_seconds_total", "Time in it, over all workers.", &StepStatus::busy);
  add("step_present_call_seconds", "How long it has been running on its present batch.", &StepStatus::in_present_call);
  add("step_spilled_bytes_total", "What it wrote to disk for lack of memory.", &StepStatus::spilled_bytes);
  add("step_late_elements_total", "Elements that it dropped as late.", &StepStatus::late);
  add("step_failed_elements_total", "Elements that it sent to its failures.", &StepStatus::failed);
}

void add_stages(const JobDescription& job, const runner::JobStatus& status, std::string& text) {
  const auto add = [&](std::string_view name, std::string_view help, const auto& value_of) {
    Family family(text, name, help);
    for (std::size_t i = 0; i < status.stages.size(); ++i)
      family.add(fmt::format("stage=\"{}\",step={}", i + 1, in_quotes(job.name(job.outline()[i].head))),
                 std::invoke(value_of, status.stages[i]));
  };
  add("stage_watermark_lag_seconds", "How far a stage's watermark is behind the clock.",
      [](const StageStatus& stage) { return lag_of(stage.watermark); });
  add("stage_queued_elements", "Elements that wait for it.", &StageStatus::queued_rows);
  add("stage_held_back", "1 while the stages after it hold it back.", &StageStatus::is_held_back);
  add("stage_state_bytes", "Its state in memory.", &StageStatus::state_bytes);
  add("stage_saved_bytes", "Its state in the latest checkpoint.", &StageStatus::saved_bytes);
  add("stage_hot_key_ratio", "The share of its recent input that has its hottest key, if that is at least 0.05.",
      [](const StageStatus& stage) {
        return stage.hot_keys.empty() ? std::nullopt : std::optional(stage.hot_keys.front().share);
      });
}

void add_source_parts(const JobDescription& job, const MetricResults& metrics, std::string& text) {
  const std::vector<SourcePart> parts = source_parts(job, metrics);
  const auto add = [&](std::string_view name, std::string_view help, auto SourcePart::* field) {
    Family family(text, name, help);
    for (const SourcePart& part : parts)
      family.add(fmt::format("step={},part={}", in_quotes(part.step), in_quotes(part.name)), part.*field);
  };
  add("source_behind_seconds", "How far the reading of a shard is behind its latest record.", &SourcePart::time_behind);
  add("source_behind_records", "Records of a partition that are yet to be read.", &SourcePart::records_behind);
  add("source_behind_bytes", "Bytes of a watched file that are yet to be read.", &SourcePart::bytes_behind);
}

void add_user_metrics(const JobDescription& job, const Reading& reading, std::string& text) {
  const MetricResults& metrics = reading.now.metrics;
  const auto labels_of = [&job](const auto& metric) {
    return fmt::format("step={},metric_namespace={},name={}", in_quotes(job.shown(metric.step)),
                       in_quotes(job.shown(metric.name_space)), in_quotes(job.shown(metric.name)));
  };
  Family counters(text, "counter", "A Counter of the job's. It may go down.");
  for (const auto& counter : metrics.counters) counters.add(labels_of(counter), counter.value);
  Family gauges(text, "gauge", "A Gauge of the job's.");
  for (const auto& gauge : metrics.gauges) gauges.add(labels_of(gauge), gauge.value.value);
  Family distributions(text, "distribution", "The count, sum, min and max of a Distribution of the job's.");
  for (const auto& each : metrics.distributions) {
    const DistributionResult& all = each.value;
    for (const auto& [stat, value] : {std::pair("count", all.count), std::pair("sum", all.sum),
                                      std::pair("min", all.min), std::pair("max", all.max)})
      distributions.add(fmt::format("{},stat=\"{}\"", labels_of(each), stat), value);
  }
  const auto add_percentiles = [&](std::string_view name, std::string_view help, const auto& find) {
    Family family(text, name, help);
    for (const auto& each : metrics.distributions) {
      const std::optional<Percentiles> found = find(reading, each);
      for (std::size_t i = 0; found && i < kPercents.size(); ++i)
        family.add(fmt::format("{},percentile=\"{}\"", labels_of(each), kPercents[i]), found->values[i]);
    }
  };
  add_percentiles("distribution_percentile", "Its percentiles over this run.", percentiles_of_run);
  add_percentiles("distribution_recent_percentile", "Its percentiles over the last one to two minutes.",
                  recent_percentiles);
}

}  // namespace

std::string as_prometheus(const JobDescription& job, const Reading& reading) {
  std::string text;
  const JobSummary summary(job, reading);
  add_job(job, reading, summary, text);
  add_resume(job, reading.now.resumed, text);
  add_checkpoint(job, reading.now, summary, text);
  add_steps(job, reading.now, text);
  add_stages(job, reading.now, text);
  add_source_parts(job, reading.now.metrics, text);
  add_user_metrics(job, reading, text);
  return text;
}

}  // namespace millrace::status

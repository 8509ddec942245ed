#include "millrace/sdk/pipeline.h"

#include <optional>
#include <system_error>
#include <utility>

#include "base/connector_memory.h"
#include "control/server.h"
#include "engine/embedded_job.h"
#include "engine/plan/budget.h"
#include "engine/plan/outline.h"
#include "engine/recovery/resume_check.h"
#include "millrace/base/log.h"
#include "runner/remote.h"
#include "status/monitor.h"
#include "status/resume_text.h"

namespace millrace {
namespace {

std::shared_ptr<runner::Job> start_in_this_process(const std::shared_ptr<const graph::Graph>& graph,
                                                   const PipelineOptions& options) {
  engine::Plan plan = engine::plan_stages(*graph);
  status::JobDescription description(graph, engine::outline_of(*graph, plan), options);
  if (!options.check_resume.empty()) {
    const runner::ResumeReport report = engine::check_resume(*graph, plan, options);
    if (report.refusal) throw runner::ResumeRefused(status::resume_text(description, report));
    throw HelpRequested(status::resume_text(description, report));
  }
  return status::start_monitored(std::move(description),
                                 [&] { return engine::start_embedded_job(graph, std::move(plan), options); });
}

/// A job that cannot be reached by the command is no reason not to run.
std::shared_ptr<control::Server> open_control_channel(const std::shared_ptr<runner::Job>& job,
                                                      const graph::Graph& graph, const PipelineOptions& options) {
  if (!options.control || (!options.monitor.shows_progress && options.checkpoint_dir.empty())) return nullptr;
  try {
    return std::make_shared<control::Server>(job, options, graph.is_unbounded());
  } catch (const std::system_error& error) {
    log(LogLevel::kWarning, std::string(error.what()) + "; --control=false does without it");
    return nullptr;
  }
}

}  // namespace

Pipeline::Pipeline(PipelineOptions options) : PBegin(std::make_shared<graph::Builder>()), options_(std::move(options)) {
  options_.validate();
  options_.monitor.configure_log();
  if (options_.runner_kind() != RunnerKind::kEmbedded && runner::start_remote_job == nullptr)
    throw OptionsError("--runner=" + options_.runner + " needs a program that is linked with Millrace::portable");
}

Pipeline::Pipeline(Pipeline&&) noexcept = default;

Pipeline::~Pipeline() {
  if (!job_) return;
  if (job_->cancel())
    log(LogLevel::kWarning, "a running pipeline was destroyed, which cancels it; wait_until_finish() lets it end");
  job_->shut_down();
  control_.reset();
}

PipelineResult Pipeline::run() {
  const bool is_embedded = options_.runner_kind() == RunnerKind::kEmbedded;
  if (!options_.start_from.empty() && options_.checkpoint_dir.empty())
    throw OptionsError("--start_from needs a --checkpoint_dir, in which the job goes on");
  const bool has_checkpoints = !options_.checkpoint_dir.empty() || !options_.check_resume.empty();
  const bool has_local_temp = options_.temp_location.find("://") == std::string::npos;
  const auto allowance = std::make_shared<std::optional<detail::ConnectorAllowance>>();
  if (is_embedded) builder_of(*this).on_end([allowance] { allowance->reset(); });
  const std::shared_ptr<const graph::Graph> graph =
      builder_of(*this).finish({options_.job_name, has_local_temp ? options_.temp_location : "", is_embedded,
                                has_checkpoints, options_.checkpoint_interval, options_.abandon_run.has_value()});
  if (is_embedded) allowance->emplace(engine::connector_bytes(options_));
  try {
    job_ = is_embedded ? start_in_this_process(graph, options_) : runner::start_remote_job(graph, options_);
  } catch (...) {
    for (const auto& handler : graph->end_handlers) handler();
    throw;
  }
  if (is_embedded || !options_.cluster.flink_master.empty()) control_ = open_control_channel(job_, *graph, options_);
  return {*this, job_};
}

PipelineResult::PipelineResult(PBegin pipeline, std::shared_ptr<runner::Job> job)
    : pipeline_(std::move(pipeline)), job_(std::move(job)) {}

JobState PipelineResult::state() const { return job_->wait(std::chrono::milliseconds(0)); }
JobState PipelineResult::wait_until_finish() const { return throw_if_failed(job_->wait(std::nullopt)); }
JobState PipelineResult::wait_until_finish(std::chrono::milliseconds timeout) const {
  return throw_if_failed(job_->wait(timeout));
}
void PipelineResult::cancel() const { job_->cancel(); }
void PipelineResult::stop() const { job_->stop(); }
void PipelineResult::drain() const { job_->drain(); }
void PipelineResult::detach() const { job_->detach(); }
void PipelineResult::take_savepoint(const std::string& folder) const {
  job_->take_savepoint(folder, runner::SavepointAt::kNow);
}
void PipelineResult::stop_with_savepoint(const std::string& folder) const {
  job_->take_savepoint(folder, runner::SavepointAt::kStop);
}
MetricResults PipelineResult::metrics() const { return job_->metrics(); }

JobState PipelineResult::throw_if_failed(JobState state) const {
  if (state != JobState::kFailed) return state;
  throw job_->error();
}

const void* PipelineResult::contents(const PBegin& pipeline, graph::StepId view) const {
  const graph::Step& step = builder_of(pipeline).graph().steps[view];
  if (&builder_of(pipeline) != &builder_of(pipeline_)) throw step.error("this was collected by another pipeline");
  const JobState end = wait_until_finish();
  if (end != JobState::kDone && end != JobState::kDrained)
    throw step.error("the job was cancelled or stopped, so it has no results");
  return job_->collected(view);
}

}  // namespace millrace

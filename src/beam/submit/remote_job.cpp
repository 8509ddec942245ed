#include <fmt/format.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "beam/harness/worker.h"
#include "beam/portable/error_text.h"
#include "beam/submit/dataflow_service.h"
#include "beam/submit/foreign_steps.h"
#include "beam/submit/job_options.h"
#include "beam/submit/job_server.h"
#include "beam/submit/refusals.h"
#include "beam/submit/translate.h"
#include "millrace/base/log.h"
#include "millrace/base/mutex.h"
#include "runner/end_state.h"
#include "runner/remote.h"

namespace millrace::submit {
namespace {

class RemoteJob final : public runner::Job {
 public:
  explicit RemoteJob(portable::Program program)
      : program_(std::move(program)),
        options_(job_options(program_)),
        server_(program_.options().cluster.job_endpoint.empty() ? dataflow_.emplace().endpoint()
                                                                : program_.options().cluster.job_endpoint) {
    const RunnerKind runner = program_.target().runner;
    // These would ignore a misspelt one.
    if (runner == RunnerKind::kFlink || runner == RunnerKind::kSpark)
      server_.require_options(passed_option_names(program_.options().cluster));
    Environment& environment = environment_.emplace(program_);
    model::Pipeline pipeline = translate(program_, environment.proto());
    Artifacts artifacts = environment.take_artifacts();
    replace_placeholders(program_, pipeline, artifacts);
    id_ = server_.submit(std::move(pipeline), options_, artifacts);
    log(LogLevel::kInfo, fmt::format("job {} started on {}", id_, program_.target().name()));
    watcher_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
  }

  JobState wait(std::optional<std::chrono::milliseconds> timeout) override { return state_.wait(timeout); }

  bool cancel() override {
    if (wait(Duration(0)) != JobState::kRunning || cancelled_.exchange(true)) return false;
    try {
      server_.cancel(id_);
    } catch (const std::exception& error) {
      log(LogLevel::kError, error.what());
      watcher_.request_stop();
    }
    // Beam's own job server stops watching a job, and calls that cancelled. Ours marks the ids of jobs that it stops.
    if (program_.target().runner == RunnerKind::kFlink && !id_.starts_with("cancellable-"))
      log(LogLevel::kWarning, "this job server may leave the job running on Flink; see that it is cancelled there too");
    return true;
  }

  void stop() override { cancel(); }

  void drain() override {
    if (!program_.target().unbounded || wait(Duration(0)) != JobState::kRunning) return;
    try {
      server_.drain(id_);
    } catch (const std::exception& error) {
      throw PipelineError({.cause = fmt::format("on {}: {}", program_.target().name(), error.what())});
    }
  }

  void shut_down() override {
    constexpr std::chrono::seconds kCancelTimeout{30};
    cancel();
    if (wait(kCancelTimeout) == JobState::kRunning) watcher_.request_stop();
    std::call_once(joined_, [this] { watcher_.join(); });
  }

  PipelineError error() const override { return error_.value_or(PipelineError({})); }

  MetricResults metrics() const override {
    const detail::Lock lock(mutex_);
    if (final_metrics_) return *final_metrics_;
    try {
      return server_.metrics(id_);
    } catch (const std::exception& error) {
      log(LogLevel::kInfo, error.what());
      return {};
    }
  }

  const void* collected(graph::StepId) const override { return nullptr; }

 private:
  void watch(const std::stop_token& stop) {
    JobServer::Ending ending;
    try {
      while (ending.state == JobState::kRunning && !stop.stop_requested()) {
        ending = server_.watch(id_, stop);
        if (ending.state == JobState::kRunning) std::this_thread::sleep_for(std::chrono::milliseconds(200));
      }
    } catch (const std::exception& error) {
      ending = {JobState::kFailed, error.what()};
    }
    if (ending.state == JobState::kRunning || (cancelled_ && ending.state == JobState::kFailed))
      ending.state = JobState::kCancelled;
    if (ending.state == JobState::kFailed) error_ = explain(ending);
    MetricResults last = metrics();
    {
      const detail::Lock lock(mutex_);
      final_metrics_ = std::move(last);
    }
    environment_.reset();
    state_.set(ending.state);
  }

  PipelineError explain(const JobServer::Ending& ending) const {
    if (std::optional<PipelineError> error = portable::find_error(ending.all_messages + ending.last_error))
      return *error;
    const auto says = [&ending](std::string_view text) { return ending.all_messages.find(text) != std::string::npos; };
    const std::string& boot = program_.options().cluster.environment_config;
    std::string hint;
    if (says("Cannot run program")) {
      hint = fmt::format("a worker cannot start: each of the runner's machines needs {}. ",
                         boot.empty() ? "millrace_boot on its PATH" : boot);
    } else if (says("ExternalEnvironmentFactory") || says("StartWorker")) {
      hint =
          "a worker cannot start: the runner cannot reach the worker pool, which for loopback must be on its machine. ";
    } else if (says("client cancelled") || says("worker disconnected") || says("Runner closed connection")) {
      hint = "a worker crashed or was killed; its standard error is in the runner's log. ";
    }
    return PipelineError({.cause = program_.options().redact(fmt::format(
                              "the job failed on {}: {}{}", program_.target().name(), hint, ending.last_error))});
  }

  portable::Program program_;
  google::protobuf::Struct options_;
  std::optional<DataflowService> dataflow_;
  JobServer server_;
  std::optional<Environment> environment_;
  std::string id_;
  std::atomic<bool> cancelled_ = false;
  std::optional<PipelineError> error_;  // It is set before the state is.
  runner::EndState state_;
  mutable detail::Mutex mutex_;
  std::optional<MetricResults> final_metrics_ MILLRACE_GUARDED_BY(mutex_);
  std::once_flag joined_;
  std::jthread watcher_;
};

std::shared_ptr<runner::Job> start(std::shared_ptr<const graph::Graph> graph, PipelineOptions options) {
  portable::Program program(std::move(graph), std::move(options));
  harness::become_worker_if_asked(program);
  refuse_unsupported(program);
  try {
    return std::make_shared<RemoteJob>(std::move(program));
  } catch (const OptionsError&) {
    throw;
  } catch (const std::runtime_error& error) {
    throw PipelineError({.cause = error.what()});
  }
}

}  // namespace
}  // namespace millrace::submit

/// The component's link options name this, so that linking it is enough.
extern "C" const bool millrace_portable_is_linked;
const bool millrace_portable_is_linked = [] {
  millrace::runner::start_remote_job = millrace::submit::start;
  return true;
}();

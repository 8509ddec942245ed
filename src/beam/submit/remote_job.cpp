#include "beam/submit/remote_job.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>
#include <random>
#include <thread>
#include <utility>

#include "beam/submit/dataflow_service.h"
#include "beam/submit/failure.h"
#include "beam/submit/foreign_steps.h"
#include "beam/submit/job_options.h"
#include "beam/submit/job_server.h"
#include "beam/submit/translate.h"
#include "millrace/base/log.h"
#include "millrace/base/mutex.h"
#include "millrace/fs/file_system.h"
#include "runner/end_state.h"

namespace millrace::submit {
namespace {

/// A job server cannot tell what the checkpoints there hold, so the job would start without their state.
void refuse_used_folder(const std::string& folder) {
  if (folder.empty()) return;
  const std::shared_ptr<FileSystem> files = file_system_for(folder);
  const auto has_state = [&](const std::string& name) {
    return name == "deployments" || name.starts_with("manifest-") ||
           std::ranges::any_of(files->list(fmt::format("{}/{}/", folder, name)), [&](const std::string& inner) {
             return files->stat(fmt::format("{}/{}/{}/_metadata", folder, name, inner)).has_value();
           });
  };
  if (std::ranges::none_of(files->list(folder + "/"), has_state)) return;
  throw OptionsError(fmt::format(
      "{} has the checkpoints of an earlier job, which may still be running, and a job server cannot resume from them. "
      "To start afresh, give an empty --checkpoint_dir. A job that is given --flink_master keeps its state from one "
      "submission to the next",
      folder));
}

class RemoteJob final : public runner::Job {
 public:
  explicit RemoteJob(std::shared_ptr<const portable::Program> program)
      : shared_program_(std::move(program)),
        program_(*shared_program_),
        options_(job_options(program_, job_name(program_.options(), fmt::format("{:08x}", std::random_device()())))),
        server_(program_.options().cluster.job_endpoint.empty() ? dataflow_.emplace().endpoint()
                                                                : program_.options().cluster.job_endpoint) {
    const RunnerKind runner = program_.target().runner;
    // The cluster may have a file system that this program lacks.
    if (program_.options().checkpoint_dir.find("://") == std::string::npos)
      refuse_used_folder(program_.options().checkpoint_dir);
    // These would ignore a misspelt one.
    if (runner == RunnerKind::kFlink || runner == RunnerKind::kSpark)
      server_.require_options(passed_option_names(program_.options().cluster));
    Environment& environment = environment_.emplace(program_);
    model::Pipeline pipeline = translate(program_, environment.proto());
    Artifacts artifacts = environment.take_artifacts();
    replace_placeholders(program_, pipeline, artifacts);
    id_ = server_.submit(std::move(pipeline), options_, artifacts);
    log(LogLevel::kInfo, fmt::format("job {} started on {}", id_, program_.target().name()));
    if (program_.options().cluster.detach) {
      state_.set(JobState::kDetached);
      return;
    }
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

  void detach() override {
    if (program_.options().cluster.environment() == EnvironmentKind::kLoopback) return stop();
    detached_ = true;
    watcher_.request_stop();
  }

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
    std::call_once(joined_, [this] {
      if (watcher_.joinable()) watcher_.join();
    });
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
    if (ending.state == JobState::kRunning && detached_) ending.state = JobState::kDetached;
    if (ending.state == JobState::kRunning || (cancelled_ && ending.state == JobState::kFailed))
      ending.state = JobState::kCancelled;
    if (ending.state == JobState::kFailed)
      error_ = explain_failure(program_, ending.all_messages + ending.last_error, ending.last_error);
    MetricResults last = metrics();
    {
      const detail::Lock lock(mutex_);
      final_metrics_ = std::move(last);
    }
    environment_.reset();
    state_.set(ending.state);
  }

  std::shared_ptr<const portable::Program> shared_program_;
  const portable::Program& program_;
  google::protobuf::Struct options_;
  std::optional<DataflowService> dataflow_;
  JobServer server_;
  std::optional<Environment> environment_;
  std::string id_;
  std::atomic<bool> cancelled_ = false;
  std::atomic<bool> detached_ = false;
  std::optional<PipelineError> error_;  // It is set before the state is.
  runner::EndState state_;
  mutable detail::Mutex mutex_;
  std::optional<MetricResults> final_metrics_ MILLRACE_GUARDED_BY(mutex_);
  std::once_flag joined_;
  std::jthread watcher_;
};

}  // namespace

std::shared_ptr<runner::Job> submit_to_job_server(std::shared_ptr<const portable::Program> program) {
  return std::make_shared<RemoteJob>(std::move(program));
}

}  // namespace millrace::submit

#include "status/monitor.h"

#include <fmt/format.h>

#include <cerrno>
#include <cstdio>
#include <fstream>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>

#include "base/log_control.h"
#include "base/progress_log.h"
#include "millrace/base/log.h"
#include "status/http_server.h"
#include "status/job_summary.h"
#include "status/page_data.h"
#include "status/plan_text.h"
#include "status/profile.h"
#include "status/progress_reporter.h"
#include "status/recorder.h"
#include "status/routes.h"

namespace millrace::status {
namespace {

void write_graph(const JobDescription& description, const std::string& path) {
  std::ofstream file(path);
  file << plan_as_dot(description) << std::flush;
  if (!file)
    throw OptionsError(fmt::format("cannot write --graph to {}: {}", path, std::generic_category().message(errno)));
}

class MonitoredJob final : public runner::Job {
 public:
  MonitoredJob(JobDescription description, const std::function<std::shared_ptr<runner::Job>()>& start)
      : description_(std::move(description)) {
    const MonitorOptions& options = description_.options().monitor;
    // The server starts first, so that a port that is taken stops the job before it has done anything.
    if (options.status_port) server_.emplace(options.status_host, *options.status_port);
    job_ = start();
    if (server_) {
      reporter_.say("the status page is at " + server_->url());
      server_->serve(
          [this](std::string_view path) { return reply_for(path, description_, [this] { return read(); }); });
    }
    watcher_ = std::thread([this] { watch(); });
  }
  MonitoredJob(const MonitoredJob&) = delete;
  MonitoredJob& operator=(const MonitoredJob&) = delete;
  ~MonitoredJob() override { shut_down(); }

  /// By the time that the job is seen to have ended, all has been said of it.
  JobState wait(std::optional<std::chrono::milliseconds> timeout) override {
    const JobState state = job_->wait(timeout);
    if (state != JobState::kRunning) std::call_once(joined_, [this] { watcher_.join(); });
    return state;
  }

  void shut_down() override {
    job_->shut_down();
    wait(std::nullopt);
    server_.reset();
  }

  bool cancel() override { return job_->cancel(); }
  void stop() override { job_->stop(); }
  void drain() override { job_->drain(); }
  std::uint64_t take_savepoint(const std::string& folder, runner::SavepointAt when) override {
    return job_->take_savepoint(folder, when);
  }
  std::string progress(bool as_json) override {
    return as_json ? page_data(description_, read()) : JobSummary(description_, read()).line();
  }
  PipelineError error() const override { return job_->error(); }
  MetricResults metrics() const override { return job_->metrics(); }
  const void* collected(graph::StepId view) const override { return job_->collected(view); }
  runner::JobStatus status() const override { return job_->status(); }

 private:
  Reading read() { return recorder_.read(*job_); }

  void print_profile() const {
    const std::string table = profile_table(description_, job_->status());
    if (detail::logs_as_json()) {
      detail::log_progress(table);
    } else {
      std::fputs(table.c_str(), stderr);
    }
  }

  void watch() {
    try {
      while (job_->wait(reporter_.period()) == JobState::kRunning) {
        Reading reading = read();
        reporter_.take(reading);
        recorder_.remember(std::move(reading));
      }
      reporter_.finish();
      if (description_.options().monitor.profile) print_profile();
    } catch (...) {
      log(LogLevel::kWarning, "cannot go on watching the job: " + detail::current_exception_message());
    }
  }

  const JobDescription description_;
  ProgressReporter reporter_{description_};
  Recorder recorder_{description_};
  std::shared_ptr<runner::Job> job_;
  std::optional<HttpServer> server_;
  std::once_flag joined_;
  std::thread watcher_;
};

}  // namespace

std::shared_ptr<runner::Job> start_monitored(JobDescription description,
                                             const std::function<std::shared_ptr<runner::Job>()>& start) {
  const MonitorOptions& options = description.options().monitor;
  if (!options.graph.empty()) write_graph(description, options.graph);
  if (options.explain) throw HelpRequested(plan_as_text(description));
  if (!options.is_watched()) return start();
  return std::make_shared<MonitoredJob>(std::move(description), start);
}

}  // namespace millrace::status

#include "millrace/sdk/run_main.h"

#include <fmt/format.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>

#include "millrace/base/log.h"
#include "runner/resume_report.h"

namespace millrace::detail {
namespace {

constexpr int kFailureStatus = 1;
constexpr int kUsageStatus = 2;
constexpr int kSignalStatusBase = 128;

std::atomic<int> received_signal = 0;

/// While it lives, a signal to stop is noted rather than fatal. A second one kills the process as usual.
class SignalCatcher {
 public:
  SignalCatcher() {
    received_signal = 0;
    for (std::size_t i = 0; i < kSignals.size(); ++i) {
      ::sigaction(kSignals[i], nullptr, &former_[i]);
      if (former_[i].sa_handler == SIG_IGN) continue;  // As under nohup.
      struct sigaction action{};
      action.sa_handler = [](int number) { received_signal = number; };
      action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
      // A write past the file size limit then fails like any other.
      if (kSignals[i] == SIGXFSZ) action.sa_handler = SIG_IGN;
      ::sigaction(kSignals[i], &action, nullptr);
    }
  }
  SignalCatcher(const SignalCatcher&) = delete;
  SignalCatcher& operator=(const SignalCatcher&) = delete;
  ~SignalCatcher() {
    for (std::size_t i = 0; i < kSignals.size(); ++i) ::sigaction(kSignals[i], &former_[i], nullptr);
  }

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM, SIGHUP, SIGXFSZ};
  std::array<struct sigaction, kSignals.size()> former_{};
};

int run_to_end(Pipeline& pipeline, const std::function<void(const PipelineResult&)>& report) {
  constexpr std::chrono::milliseconds kSignalPollPeriod{50};
  const SignalCatcher catcher;
  const PipelineResult result = pipeline.run();
  while (received_signal == 0 && result.wait_until_finish(kSignalPollPeriod) == JobState::kRunning) {
  }
  // A closed terminal is no wish to end a job that a cluster runs.
  if (received_signal == SIGHUP) {
    result.detach();
  } else {
    result.stop();
  }
  const JobState end = result.wait_until_finish();
  if (end == JobState::kDone || end == JobState::kDrained) {
    if (report) report(result);
    return 0;
  }
  const std::string& name = pipeline.options().job_name;
  if (end == JobState::kDetached) {
    log(LogLevel::kWarning, fmt::format("job \"{}\" goes on in the cluster", name));
    return 0;
  }
  if (end == JobState::kCancelled) {
    log(LogLevel::kError, fmt::format("job \"{}\" was cancelled by {}", name,
                                      received_signal != 0 ? "a signal" : "the millrace command"));
  } else {
    log(LogLevel::kWarning, fmt::format("job \"{}\" stopped at a checkpoint; the same command resumes it", name));
    // That is how a job with no end is meant to end.
    if (builder_of(pipeline).graph().is_unbounded()) return 0;
  }
  // The millrace command stops a job as SIGTERM does.
  return kSignalStatusBase + (received_signal != 0 ? received_signal.load() : SIGTERM);
}

}  // namespace

int run_main(int argc, const char* const* argv, PipelineOptions (*parse)(int, const char* const*),
             const std::function<void(Pipeline&)>& build, const std::function<void(const PipelineResult&)>& report) {
  PipelineOptions options;
  try {
    options = parse(argc, argv);
    options.monitor.shows_progress = true;
    Pipeline pipeline(options);
    build(pipeline);
    return run_to_end(pipeline, report);
  } catch (const runner::ResumeRefused& refusal) {
    std::fputs(refusal.what(), stdout);
    return kFailureStatus;
  } catch (const HelpRequested& help) {
    std::fputs(help.what(), stdout);
    return 0;
  } catch (const OptionsError& error) {
    log(LogLevel::kError, options.redact(error.what()));
    return kUsageStatus;
  } catch (...) {
    log(LogLevel::kError, options.redact(current_exception_message()));
    return kFailureStatus;
  }
}

}  // namespace millrace::detail

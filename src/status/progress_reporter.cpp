#include "status/progress_reporter.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/environment.h"
#include "base/log_control.h"
#include "base/progress_log.h"
#include "millrace/base/clock.h"
#include "millrace/base/log.h"
#include "status/figures.h"
#include "status/job_summary.h"
#include "status/stalls.h"

namespace millrace::status {
namespace {

bool has_terminal() { return ::isatty(STDERR_FILENO) == 1 && detail::environment_variable("TERM") != "dumb"; }

/// It fills the terminal's width, so that whatever else the program prints starts on the next line.
std::string terminal_line(const JobSummary& summary) {
  constexpr std::size_t kBarWidth = 20;
  winsize size{};
  ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  std::string line = summary.line();
  if (summary.share_read) {
    const auto filled = static_cast<std::size_t>(*summary.share_read * kBarWidth);
    line = fmt::format("[{:<{}}] {}", std::string(filled, '#'), kBarWidth, line);
  }
  return size.ws_col == 0 ? line : fmt::format("{0:<{1}.{1}}", line, size.ws_col);
}

}  // namespace

ProgressReporter::ProgressReporter(const JobDescription& job)
    : job_(job),
      shows_progress_(job.options().monitor.shows_progress &&
                      job.options().monitor.chosen_level().value_or(LogLevel::kInfo) == LogLevel::kInfo),
      draws_(shows_progress_ && has_terminal() && !detail::logs_as_json()) {}

void ProgressReporter::finish() const {
  if (draws_) detail::show_status_line("");
}

void ProgressReporter::say(const std::string& message) const {
  if (shows_progress_) {
    detail::log_progress(message);
  } else {
    log(LogLevel::kInfo, message);
  }
}

void ProgressReporter::take(const Reading& reading) {
  constexpr runner::Seconds kFirstDrawnAt{2};
  constexpr runner::Seconds kLongestSilence{60};
  warn_of_stalls(reading.now);
  warn_of_clock_step();
  const runner::Seconds elapsed = reading.now.elapsed;
  if (draws_ && elapsed >= kFirstDrawnAt) detail::show_status_line(terminal_line(JobSummary(job_, reading)));
  if (draws_ || elapsed < next_line_at_) return;
  next_line_at_ = elapsed + std::min(elapsed, kLongestSilence);
  say(fmt::format("job \"{}\": {}", job_.shown(job_.options().job_name), JobSummary(job_, reading).line()));
}

void ProgressReporter::warn_of_clock_step() {
  constexpr std::chrono::seconds kLeastStep{5};
  const Duration ahead = system_time() - wall_time();
  const Duration step = ahead - std::exchange(system_clock_ahead_, ahead);
  if (std::chrono::abs(step) < kLeastStep || std::chrono::abs(ahead) < kLeastStep) return;
  log(LogLevel::kWarning,
      fmt::format(
          "the system's clock was stepped, and is now {} {} the job's, which goes on smoothly and closes the gap "
          "by a second in every 16{}",
          short_time(std::chrono::abs(ahead)), ahead > Duration(0) ? "ahead of" : "behind",
          ahead > Duration(0) ? ". A restart closes it at once" : ""));
}

// Each is told of again once it has lasted twice as long, or after an hour. So one that is part of the job's nature,
// such as a source that looks seldom, soon falls silent.
void ProgressReporter::warn_of_stalls(const runner::JobStatus& status) {
  for (const Stall& stall : find_stalls(job_, status)) {
    Warned& last = warned_[stall.subject];
    if (stall.length < 2 * last.length && status.elapsed - last.at < std::chrono::hours(1)) continue;
    last = {status.elapsed, stall.length};
    log(LogLevel::kWarning, stall.message);
  }
}

}  // namespace millrace::status

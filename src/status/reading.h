#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>

#include "millrace/base/log.h"
#include "millrace/runner/job_state.h"
#include "runner/job_status.h"
#include "status/history.h"

namespace millrace::status {

struct Warning {
  Timestamp at{};  ///< When it was last logged.
  LogLevel level = LogLevel::kWarning;
  std::string text{};
  std::int64_t times = 1;
};

struct Warnings {
  std::deque<Warning> latest{};  ///< They come newest first.
  std::int64_t total = 0;
};

/// What a `Recorder` has kept of a job's past.
struct Past {
  History minutes{std::chrono::seconds(2), 300};
  History day{std::chrono::minutes(5), 288};

  /// The distributions as they were one to two minutes ago. It is null until the job is older than that.
  std::shared_ptr<const detail::Histograms> histograms{};
};

/// A job now, and a few seconds ago.
struct Reading {
  /// Returns how fast one of a step's totals has grown, for each second.
  template <class Total>
  double rate(graph::StepId step, Total runner::StepStatus::* total) const {
    const double seconds = (now.elapsed - before.elapsed).count();
    return seconds > 0 ? number(now.steps[step].*total - before.steps[step].*total) / seconds : 0;
  }

  JobState state;
  runner::JobStatus now;
  runner::JobStatus before;

  // These are empty unless a `Recorder` made the reading.
  Past past{};
  Warnings warnings{};

 private:
  static double number(std::int64_t count) { return static_cast<double>(count); }
  static double number(runner::Seconds time) { return time.count(); }
};

}  // namespace millrace::status

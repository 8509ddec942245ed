#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "status/job_description.h"

namespace millrace::status {

/// The few figures that say how a job is doing. Those that are empty are not known, or do not apply.
struct JobSummary {
  JobSummary(const JobDescription& job, const Reading& reading);

  /// Returns the figures as one line, for a terminal or a log.
  std::string line() const;

  std::string_view state;
  runner::Seconds elapsed;
  double rate = 0;  ///< The number of elements read in each second.

  // Only a batch job has these.
  std::optional<double> share_read;
  std::optional<runner::Seconds> time_left;
  std::string last_steps;  ///< What it is doing once all is read.

  // Only a stream has these.
  std::optional<std::size_t> slowest_stage;
  std::optional<runner::Seconds> watermark_lag;
  std::string backlog;

  std::string last_checkpoint;

 private:
  void read_batch(const JobDescription& job, const Reading& reading);
  void read_stream(const JobDescription& job, const runner::JobStatus& status);
};

/// How far a watermark is behind the clock; empty at the start or the end of time.
std::optional<runner::Seconds> lag_of(Timestamp watermark);

}  // namespace millrace::status

#pragma once

#include <chrono>
#include <map>
#include <string>

#include "status/job_description.h"

namespace millrace::status {

/// Tells of a job's progress and stalls, on the terminal or in the log. One thread at a time.
class ProgressReporter {
 public:
  explicit ProgressReporter(const JobDescription& job);

  /// How often it wants a reading.
  std::chrono::milliseconds period() const { return std::chrono::milliseconds(draws_ ? 250 : 1000); }

  void take(const Reading& reading);

  /// Erases its line from the terminal.
  void finish() const;

  /// Logs a message as information, which a job that shows its progress shows too.
  void say(const std::string& message) const;

 private:
  struct Warned {
    runner::Seconds at{};
    runner::Seconds length{};
  };

  void warn_of_clock_step();
  void warn_of_stalls(const runner::JobStatus& status);

  const JobDescription& job_;
  bool shows_progress_;
  bool draws_;
  runner::Seconds next_line_at_{10};
  std::map<std::string, Warned> warned_;
  Duration system_clock_ahead_{};
};

}  // namespace millrace::status

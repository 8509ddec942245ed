#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "status/job_description.h"

namespace millrace::status {

/// What a stream has yet to work through.
struct Backlog {
  std::string text() const;

  std::int64_t elements = 0;              ///< The records that sources say are unread, and the elements in queues.
  std::optional<runner::Seconds> time{};  ///< How far the slowest shard is behind.
  std::optional<std::int64_t> bytes{};    ///< What is unread of watched files.

  /// A source that is held back does not look at its input, so more may have come since it last reported.
  bool may_be_larger = false;
};

/// The few figures that say how a job is doing. Those that are empty are not known, or do not apply.
struct JobSummary {
  JobSummary(const JobDescription& job, const Reading& reading);

  /// Returns the figures as one line, for a terminal or a log.
  std::string line() const;

  std::string_view state;

  /// Whether it is at work, or a standby. A rolling deploy stops the old process only once the new one is ready, and a
  /// standby starts work only once the old one has stopped.
  bool is_ready = false;

  runner::Seconds elapsed;
  double rate = 0;  ///< The number of elements taken in each second.

  /// The step that most limits the rate. It is empty while no step takes much time.
  std::optional<graph::StepId> slowest_step;

  std::uint64_t state_bytes = 0;             ///< The size of its state in memory.
  std::optional<std::uint64_t> saved_bytes;  ///< The size of its state in the latest checkpoint.

  // Only a batch job has these.
  std::optional<double> share_read;
  std::optional<runner::Seconds> time_left;
  std::string last_steps;  ///< What it is doing once all is read.

  // Only a stream has these.
  std::optional<std::size_t> slowest_stage;
  std::optional<runner::Seconds> watermark_lag;
  std::optional<Backlog> backlog;

  // The latest checkpoint may be the one from which the job resumed.
  std::optional<std::uint64_t> checkpoint_number;
  std::optional<Timestamp> checkpoint_at;
  std::string last_checkpoint;

 private:
  void read_state(const JobDescription& job, const runner::JobStatus& status);
  void read_batch(const JobDescription& job, const Reading& reading);
  void read_stream(const JobDescription& job, const runner::JobStatus& status);
};

/// How far a watermark is behind the clock; empty at the start or the end of time.
std::optional<runner::Seconds> lag_of(Timestamp watermark);

}  // namespace millrace::status

#pragma once

#include <cstdint>
#include <deque>
#include <memory>

#include "millrace/base/mutex.h"
#include "runner/job.h"
#include "status/job_description.h"
#include "status/reading.h"
#include "status/recent_warnings.h"

namespace millrace::status {

/// Makes the readings from which a job's summary, page and metrics are written, and keeps what they need of its past,
/// in bounded memory. Make it before the job starts, so that it hears the first warnings. Thread-safe.
class Recorder {
 public:
  explicit Recorder(const JobDescription& description);

  Reading read(runner::Job& job);

  /// Adds a reading to the past. One thread calls it, about once a second or more often.
  void remember(Reading reading);

 private:
  History::Levels levels_of(const Reading& reading) MILLRACE_REQUIRES(mutex_);

  const JobDescription& description_;
  RecentWarnings warnings_{description_};

  detail::Mutex mutex_;
  std::deque<runner::JobStatus> last_seconds_ MILLRACE_GUARDED_BY(mutex_);
  Past past_ MILLRACE_GUARDED_BY(mutex_);
  std::uint64_t charted_checkpoint_ MILLRACE_GUARDED_BY(mutex_) = 0;

  // After a minute, these take the place of those in `past_`.
  std::shared_ptr<const detail::Histograms> next_histograms_ MILLRACE_GUARDED_BY(mutex_);
  runner::Seconds next_histograms_at_ MILLRACE_GUARDED_BY(mutex_){};
};

}  // namespace millrace::status

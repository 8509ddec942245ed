#pragma once

#include <source_location>
#include <string>
#include <string_view>

#include "base/log_control.h"
#include "millrace/base/mutex.h"
#include "status/job_description.h"
#include "status/reading.h"

namespace millrace::status {

/// Keeps the last few warnings and errors that the process logs while it lives, as they may be shown. Thread-safe.
class RecentWarnings {
 public:
  explicit RecentWarnings(const JobDescription& job);

  Warnings get() const;

 private:
  void hear(LogLevel level, std::string_view message, const std::source_location& line);
  std::string text_of(std::string_view message, const std::source_location& line) const;

  const JobDescription& job_;
  mutable detail::Mutex mutex_;
  Warnings warnings_ MILLRACE_GUARDED_BY(mutex_);
  detail::WarningListener listener_;  // It comes last, since it may call as soon as it exists.
};

}  // namespace millrace::status

#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "connectors/aws/error.h"
#include "millrace/base/mutex.h"
#include "millrace/base/retry.h"

namespace millrace::aws {

/// Decides whether a failed request to one service is tried again. What has never worked is likely to be set up
/// wrongly, and fails soon; what has worked is waited for, with a warning now and then. Thread-safe.
class RetryStrategy {
 public:
  void note_success(std::string_view operation);

  /// How long to wait after this many failures in a row. Throws `FatalError` if trying again is of no use.
  SteadyClock::duration delay_after(std::string_view operation, const Error& error, int failures);

 private:
  detail::Mutex mutex_;

  // It has an entry for each operation that has ever worked.
  std::map<std::string, std::optional<SteadyClock::time_point>, std::less<>> denied_since_ MILLRACE_GUARDED_BY(mutex_);
  RetryWarnings warnings_;
};

}  // namespace millrace::aws

#pragma once

#include <atomic>
#include <chrono>
#include <string>
#include <string_view>

#include "millrace/base/retry.h"

namespace millrace::cloud {

/// Whether a request that ended so may succeed if it is repeated. A status that is not positive says that no reply
/// came.
bool is_passing_status(int status);

/// Decides whether and when one request is tried again.
class Retries {
 public:
  /// A service that has never answered is likely not to be there, and is given up on after `first_answer_within`.
  Retries(std::string_view action, const std::string& path, std::atomic<bool>& has_answered,
          std::chrono::seconds first_answer_within = std::chrono::seconds(3))
      : action_(action),
        path_(path),
        has_answered_(has_answered),
        first_answer_by_(SteadyClock::now() + first_answer_within) {}

  /// Waits before the next try, or throws `FatalError` if the failure will not pass or has gone on for too long.
  void after(int status, std::string_view cause);

  /// Does likewise for a failure that will pass, whatever its status.
  void after_passing(int status, std::string_view cause);

  /// Reports a refusal that concerns only this object, such as that it is gone. It throws an error that
  /// `with_failures()` may set aside, as it may not those of a service or of credentials, which would meet every file
  /// in turn.
  [[noreturn]] void blame_object(int status, std::string_view cause) const;

 private:
  std::string describe(int status, std::string_view cause) const;

  std::string_view action_;
  const std::string& path_;
  std::atomic<bool>& has_answered_;
  SteadyClock::time_point first_answer_by_;
  Backoff backoff_{{.attempts = RetryPolicy::kNoLimit,
                    .longest_delay = std::chrono::seconds(5),
                    .give_up_after = std::chrono::minutes(2)}};
};

}  // namespace millrace::cloud

#pragma once

#include <atomic>
#include <chrono>
#include <string>
#include <string_view>

#include "millrace/base/retry.h"

namespace millrace::cloud {

/// The tries of one request.
class Retries {
 public:
  /// A service that has never answered is likely not to be there, and is given up on soon.
  Retries(std::string_view action, const std::string& path, std::atomic<bool>& has_answered)
      : action_(action), path_(path), has_answered_(has_answered) {}

  /// Waits before the next, or throws. A status that is not positive says that no reply came.
  void after(int status, std::string_view cause);

 private:
  std::string_view action_;
  const std::string& path_;
  std::atomic<bool>& has_answered_;
  Backoff backoff_{{.attempts = RetryPolicy::kNoLimit,
                    .longest_delay = std::chrono::seconds(5),
                    .give_up_after = std::chrono::minutes(2)}};
};

}  // namespace millrace::cloud

#include "cloud/retries.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

namespace millrace::cloud {

void Retries::after(int status, std::string_view cause) {
  constexpr int kMostUnanswered = 3;
  constexpr int kQuietFailures = 5;
  static RetryWarnings warnings;
  if (Until().is_over()) throw Interrupted();
  if (status > 0) has_answered_ = true;
  const std::string message =
      fmt::format("cannot {} {}: {}{}", action_, path_, status > 0 ? fmt::format("HTTP {}, ", status) : "",
                  absl::StripAsciiWhitespace(cause));
  // 409 is two conditional writes at once.
  if (status > 0 && status < 500 && status != 408 && status != 409 && status != 429) throw std::runtime_error(message);
  if (!has_answered_ && backoff_.failures() >= kMostUnanswered) throw FatalError(message);
  if (backoff_.failures() >= kQuietFailures) warnings.warn(message);
  backoff_.wait_or_fail(message);
}

}  // namespace millrace::cloud

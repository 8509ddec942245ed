#include "connectors/cloud/retries.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <stdexcept>

namespace millrace::cloud {

bool is_passing_status(int status) {
  // 409 is two conditional writes at once.
  return status <= 0 || status >= 500 || status == 408 || status == 409 || status == 429;
}

std::string Retries::describe(int status, std::string_view cause) const {
  return fmt::format("cannot {} {}: {}{}", action_, path_, status > 0 ? fmt::format("HTTP {}, ", status) : "",
                     absl::StripAsciiWhitespace(cause));
}

void Retries::after(int status, std::string_view cause) {
  if (is_passing_status(status)) return after_passing(status, cause);
  if (Until().is_over()) throw Interrupted();
  has_answered_ = true;
  throw FatalError(describe(status, cause));
}

void Retries::after_passing(int status, std::string_view cause) {
  constexpr int kLeastUnanswered = 3;
  constexpr int kQuietFailures = 5;
  static RetryWarnings warnings;
  if (Until().is_over()) throw Interrupted();
  if (status > 0) has_answered_ = true;
  const std::string message = describe(status, cause);
  if (!has_answered_ && backoff_.failures() >= kLeastUnanswered && SteadyClock::now() >= first_answer_by_)
    throw FatalError(message);
  if (backoff_.failures() >= kQuietFailures) warnings.warn(message);
  backoff_.wait_or_fail(message);
}

void Retries::blame_object(int status, std::string_view cause) const {
  has_answered_ = true;
  throw std::runtime_error(describe(status, cause));
}

}  // namespace millrace::cloud

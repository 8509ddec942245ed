#include "connectors/aws/retry_strategy.h"

#include <algorithm>

#include "millrace/base/error.h"

namespace millrace::aws {

void RetryStrategy::note_success(std::string_view operation) {
  const detail::Lock lock(mutex_);
  denied_since_[std::string(operation)].reset();
}

SteadyClock::duration RetryStrategy::delay_after(std::string_view operation, const Error& error, int failures) {
  constexpr int kQuietFailures = 3;
  constexpr std::chrono::minutes kLongestDenial{15};
  const detail::Lock lock(mutex_);
  const SteadyClock::time_point now = SteadyClock::now();
  bool gives_up = error.kind() == Error::Kind::kRefused;
  if (error.kind() == Error::Kind::kUnreachable) gives_up = denied_since_.empty() && failures >= kQuietFailures;
  if (error.kind() == Error::Kind::kDenied) {
    const auto worked = denied_since_.find(operation);
    if (worked != denied_since_.end()) worked->second = worked->second.value_or(now);
    gives_up = worked == denied_since_.end() || now - worked->second.value_or(now) > kLongestDenial;
  }
  if (gives_up) throw FatalError(error.what());
  if (failures >= kQuietFailures) warnings_.warn(error.what());
  return retry_delay({.first_delay = Duration(250), .longest_delay = Duration(5'000)}, failures);
}

}  // namespace millrace::aws

#include "millrace/base/retry.h"

#include <fmt/format.h>

#include <algorithm>
#include <condition_variable>
#include <random>
#include <string>
#include <utility>

#include "millrace/base/log.h"

namespace millrace {
namespace {

thread_local std::stop_token interrupting_token;

}  // namespace

InterruptScope::InterruptScope(std::stop_token stop) : outer_(std::exchange(interrupting_token, std::move(stop))) {}

InterruptScope::~InterruptScope() { interrupting_token = std::move(outer_); }

std::stop_token InterruptScope::token() { return interrupting_token; }

Until Until::within(SteadyClock::duration time) const { return {stop, std::min(deadline, SteadyClock::now() + time)}; }

bool Until::wait_for(SteadyClock::duration time) const {
  // The mutex guards nothing. A condition variable is the standard library's only wait that a stop token can end.
  detail::Mutex mutex;
  detail::Lock lock(mutex);
  std::condition_variable_any().wait_until(lock.native(), stop, within(time).deadline, [] { return false; });
  return !is_over();
}

void Until::sleep_for(SteadyClock::duration time) const {
  if (!wait_for(time)) throw Interrupted();
}

Duration retry_delay(const RetryPolicy& policy, int failures) {
  thread_local std::minstd_rand chance(std::random_device{}());
  Duration delay = std::max(policy.first_delay, Duration(0));
  for (int doubled = 1; doubled < failures && delay > Duration(0) && delay < policy.longest_delay; ++doubled)
    delay *= 2;
  delay += Duration(std::uniform_int_distribution<Duration::rep>(0, delay.count() / 4)(chance));
  return std::min(delay, std::max(policy.longest_delay, policy.first_delay));
}

std::optional<Duration> Backoff::next_delay() {
  ++failures_;
  const auto elapsed = std::chrono::floor<Duration>(SteadyClock::now() - started_at_);
  // One attempt can outlast the limit by itself, as when the process is paused, and that proves nothing.
  const bool is_out_of_time = failures_ > 1 && elapsed >= policy_.give_up_after;
  if (failures_ >= policy_.attempts || is_out_of_time) return std::nullopt;
  return retry_delay(policy_, failures_);
}

void Backoff::wait_or_fail(std::string_view cause) {
  const Until until;
  if (until.is_over()) throw Interrupted();
  const std::optional<Duration> delay = next_delay();
  if (!delay) throw FatalError(std::string(cause));
  until.sleep_for(*delay);
}

void RetryWarnings::warn(std::string_view cause, std::source_location line) {
  constexpr std::chrono::seconds kInterval{30};
  {
    const detail::Lock lock(mutex_);
    if (SteadyClock::now() < next_at_) return;
    next_at_ = SteadyClock::now() + kInterval;
  }
  log(LogLevel::kWarning, fmt::format("{}; trying again", cause), line);
}

}  // namespace millrace

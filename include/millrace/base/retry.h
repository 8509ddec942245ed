#pragma once

#include <chrono>
#include <optional>
#include <source_location>
#include <stop_token>
#include <string_view>

#include "millrace/base/error.h"
#include "millrace/base/mutex.h"
#include "millrace/base/retry_policy.h"

// Users' steps and every connector retry through these classes, so that the end of a job can interrupt their waits.
namespace millrace {

/// The clock of deadlines and delays.
using SteadyClock = std::chrono::steady_clock;

/// A wait was cut short. It is a `FatalError` so that nothing takes it for the fault of an element or a file.
class Interrupted : public FatalError {
 public:
  Interrupted() : FatalError("no answer came in time") {}
};

/// While it lives, `stop` interrupts the calls that this thread makes to services. That reaches code which cannot be
/// handed a token, such as a file system. The embedded engine opens one on each of its threads.
class InterruptScope {
 public:
  explicit InterruptScope(std::stop_token stop);
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

  /// Returns the token of the thread's innermost scope or, outside any scope, one that is never stopped.
  static std::stop_token token();

 private:
  std::stop_token outer_;
};

/// Limits how long a call may go on, by a stop token and a deadline.
struct Until {
  std::stop_token stop = InterruptScope::token();
  SteadyClock::time_point deadline = SteadyClock::time_point::max();

  Until within(SteadyClock::duration time) const;
  bool is_over() const { return stop.stop_requested() || SteadyClock::now() >= deadline; }

  /// Waits for `time`, and returns true. It returns false as soon as the call is stopped or its deadline passes.
  bool wait_for(SteadyClock::duration time) const;

  /// Waits as `wait_for` does, but throws `Interrupted` where that returns false.
  void sleep_for(SteadyClock::duration time) const;
};

/// The delay after this many failures in a row. It has a random part, so that clients which failed together do not try
/// again together.
Duration retry_delay(const RetryPolicy& policy, int failures);

/// Counts the failed attempts at one piece of work, and spaces them out.
class Backoff {
 public:
  explicit Backoff(const RetryPolicy& policy) : policy_(policy) {}

  /// Counts a failure. Returns the delay before the next try, or nothing if the policy allows no more.
  std::optional<Duration> next_delay();

  /// Counts a failure and waits out that delay. Throws `FatalError` with the cause if the policy allows no more tries,
  /// and `Interrupted` if the thread's `InterruptScope` is stopped.
  void wait_or_fail(std::string_view cause);

  int failures() const { return failures_; }

 private:
  RetryPolicy policy_;
  int failures_ = 0;
  SteadyClock::time_point started_at_ = SteadyClock::now();
};

/// Tells the log that something is being tried again, at most every 30 s. Thread-safe.
class RetryWarnings {
 public:
  void warn(std::string_view cause, std::source_location line = std::source_location::current());

 private:
  detail::Mutex mutex_;
  SteadyClock::time_point next_at_ MILLRACE_GUARDED_BY(mutex_){};
};

}  // namespace millrace

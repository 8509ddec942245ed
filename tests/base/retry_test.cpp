#include <gmock/gmock.h>
#include <millrace/base/retry.h>

#include <thread>

#include "support/errors.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

TEST(Backoff, DoublesItsDelaysUpToTheLongestAndThenGivesUp) {
  Backoff backoff({.attempts = 5, .first_delay = 100ms, .longest_delay = 450ms});
  for (const auto& [least, most] : {std::pair(100ms, 125ms), {200ms, 250ms}, {400ms, 450ms}, {450ms, 450ms}}) {
    const Duration delay = backoff.next_delay().value_or(0ms);
    EXPECT_TRUE(delay >= least && delay <= most) << delay.count();
  }
  EXPECT_EQ(message_of<FatalError>([&] { backoff.wait_or_fail("still busy"); }), "still busy");
}

TEST(Backoff, TriesTwiceHoweverLongTheFirstAttemptTook) {
  Backoff backoff({.attempts = RetryPolicy::kNoLimit, .give_up_after = 0ms});
  EXPECT_TRUE(backoff.next_delay());
  EXPECT_FALSE(backoff.next_delay());
}

TEST(Backoff, IsInterruptedByItsThreadsScope) {
  const std::stop_source source;
  const InterruptScope scope(source.get_token());
  const std::jthread stopper([copy = source]() mutable { copy.request_stop(); });
  EXPECT_THROW(Backoff({.first_delay = 1h}).wait_or_fail("busy"), Interrupted);
}

}  // namespace
}  // namespace millrace::test

#include "fs/concurrent_calls.h"

#include <gmock/gmock.h>

#include <atomic>
#include <barrier>
#include <stdexcept>
#include <vector>

#include "millrace/base/byte_size.h"
#include "millrace/base/retry.h"

namespace millrace::detail {
namespace {

void wait_until_interrupted() { Until().sleep_for(std::chrono::hours(1)); }

TEST(ConcurrentCalls, RunAsManyAtOnceAsAreAllowed) {
  std::barrier together(4);
  std::atomic<int> running = 0;
  std::vector<int> seen(20);
  for_each_at_once(4, seen, [&](int& others) {
    others = running++;
    together.arrive_and_wait();
    --running;
  });
  EXPECT_THAT(seen, ::testing::Each(::testing::Lt(4)));
}

TEST(ConcurrentCalls, LargeOnesRunAlone) {
  ConcurrentCalls calls(4);
  std::atomic<bool> has_ended = false;
  calls.start([&has_ended] { has_ended = Until().wait_for(std::chrono::milliseconds(20)); }, MiB(20).bytes);
  calls.start([] {}, MiB(20).bytes);
  EXPECT_TRUE(has_ended);
}

TEST(ConcurrentCalls, FailureInterruptsTheOthersAndIsThrown) {
  ConcurrentCalls calls(4);
  calls.start([] { throw std::domain_error("first"); });
  calls.start(wait_until_interrupted);
  EXPECT_THROW(calls.wait(), std::domain_error);
  calls.start([] { Until().sleep_for(std::chrono::milliseconds(1)); });
  EXPECT_NO_THROW(calls.wait());
}

TEST(ConcurrentCalls, EndWithTheirStartersJob) {
  std::stop_source job;
  const InterruptScope scope(job.get_token());
  ConcurrentCalls calls(4);
  calls.start(wait_until_interrupted);
  job.request_stop();
  EXPECT_THROW(calls.wait(), Interrupted);
}

}  // namespace
}  // namespace millrace::detail

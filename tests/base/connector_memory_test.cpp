#include "base/connector_memory.h"

#include <gmock/gmock.h>

#include <atomic>
#include <optional>

#include "fs/concurrent_calls.h"
#include "millrace/base/retry.h"

namespace millrace::detail {
namespace {

using Kind = BufferShare::Kind;

TEST(BufferShare, HasNoLimitWhileNoJobRuns) {
  const BufferShare file(Kind::kFile);
  EXPECT_EQ(file.part(4, KiB(1), MiB(8)), MiB(8).bytes);
  std::optional<ConnectorAllowance> job(100);
  EXPECT_EQ(file.part(4, KiB(1), MiB(8)), KiB(1).bytes);
  job.reset();
  EXPECT_EQ(file.part(4, KiB(1), MiB(8)), MiB(8).bytes);
}

TEST(BufferShare, StreamsAndFilesTogetherStayWithinTheAllowance) {
  const ConnectorAllowance job(1'200);
  const BufferShare file(Kind::kFile);
  EXPECT_EQ(file.bytes(), 1'200);
  {
    const BufferShare source(Kind::kStream);
    const BufferShare sink(Kind::kStream);
    const BufferShare second_file(Kind::kFile);
    const BufferShare third_file(Kind::kFile);
    EXPECT_EQ(source.bytes(), 300);
    EXPECT_EQ(file.bytes(), 200);
  }
  const ConnectorAllowance second_job(100);
  EXPECT_EQ(file.bytes(), 1'300);
}

TEST(BufferShare, BoundsWhatConcurrentCallsHold) {
  const ConnectorAllowance job(MiB(3).bytes);
  ConcurrentCalls calls(4);
  std::atomic<int> ended = 0;
  const auto call = [&ended] {
    Until().sleep_for(std::chrono::milliseconds(20));
    ++ended;
  };
  calls.start(call, MiB(2).bytes);
  calls.start(call, MiB(2).bytes);
  EXPECT_GE(ended, 1);
  calls.start(call, MiB(4).bytes);
  EXPECT_EQ(ended, 3);
}

}  // namespace
}  // namespace millrace::detail

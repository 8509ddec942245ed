#include "base/machine.h"

#include <gtest/gtest.h>
#include <sched.h>

#include <thread>

#include "support/files.h"

namespace millrace::test {
namespace {

TEST(Machine, ObeysTheTightestVersion2ControlGroupAboveTheProcess) {
  const Scratch root;
  root.write("proc/self/cgroup", "0::/pod/job\n");
  root.write("sys/fs/cgroup/pod/memory.max", "1000000\n");
  root.write("sys/fs/cgroup/pod/cpu.max", "50000 100000\n");
  root.write("sys/fs/cgroup/pod/job/memory.max", "max\n");
  root.write("sys/fs/cgroup/pod/job/cpu.max", "max 100000\n");
  EXPECT_EQ(detail::usable_memory(root.root()), 1000000);
  EXPECT_EQ(detail::usable_cores(root.root()), 1);
}

TEST(Machine, ObeysVersion1ControlGroups) {
  const Scratch root;
  root.write("proc/self/cgroup", "4:memory:/job\n2:cpu,cpuacct:/job\n");
  root.write("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "2000000\n");
  root.write("sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "100000\n");
  root.write("sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(detail::usable_memory(root.root()), 2000000);
  EXPECT_EQ(detail::usable_cores(root.root()), 1);
}

TEST(Machine, ObeysTheAffinityMask) {
  std::jthread([] {
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(static_cast<std::size_t>(::sched_getcpu()), &only);
    ASSERT_EQ(::sched_setaffinity(0, sizeof only, &only), 0);
    EXPECT_EQ(detail::usable_cores(), 1);
  }).join();
}

}  // namespace
}  // namespace millrace::test

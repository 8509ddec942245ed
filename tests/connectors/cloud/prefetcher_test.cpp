#include "connectors/cloud/prefetcher.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <atomic>
#include <stdexcept>
#include <vector>

#include "millrace/base/retry.h"

namespace millrace::cloud {
namespace {

constexpr std::size_t kSize = 4;

/// Each holds its own name.
std::vector<FileInfo> numbered_files(int count) {
  std::vector<FileInfo> files;
  files.reserve(static_cast<std::size_t>(count));
  for (int number = 0; number < count; ++number)
    files.push_back({.path = fmt::format("{:04}", number), .size = kSize, .version = "1"});
  return files;
}

TEST(Prefetcher, FetchesNothingUntilAFileIsOpenedAndThenWithinItsMemory) {
  std::atomic<int> fetched = 0;
  const std::vector<FileInfo> files = numbered_files(100);
  {
    Prefetcher prefetcher({.bytes = 5 * kSize});
    prefetcher.expect(files, [&fetched](const std::string& path, std::size_t) {
      ++fetched;
      return ObjectStore::Range{path, "1"};
    });
    EXPECT_EQ(fetched, 0);
    EXPECT_EQ(*prefetcher.take(files[10]), "0010");
  }
  EXPECT_EQ(fetched, 5);
}

TEST(Prefetcher, FetchesEachFileOnceThoughAllDoNotFit) {
  std::atomic<int> fetched = 0;
  const std::vector<FileInfo> files = numbered_files(100);
  Prefetcher prefetcher({.bytes = 5 * kSize});
  prefetcher.expect(files, [&fetched](const std::string& path, std::size_t) {
    ++fetched;
    return ObjectStore::Range{path, "1"};
  });
  for (const FileInfo& file : files) EXPECT_THAT(prefetcher.take(file), ::testing::Pointee(file.path));
  EXPECT_EQ(fetched, 100);
}

TEST(Prefetcher, LeavesAnotherVersionOrAFailureToTheReader) {
  std::vector<FileInfo> files = numbered_files(3);
  Prefetcher prefetcher({});
  prefetcher.expect(files, [](const std::string& path, std::size_t) {
    if (path == "0000") throw std::runtime_error("gone");
    return ObjectStore::Range{path, path == "0001" ? "2" : "1"};
  });
  EXPECT_EQ(prefetcher.take(files[0]), nullptr);
  EXPECT_EQ(prefetcher.take(files[1]), nullptr);
  EXPECT_NE(prefetcher.take(files[2]), nullptr);
  files[2].version = "2";
  EXPECT_EQ(prefetcher.take(files[2]), nullptr);
}

TEST(Prefetcher, SilentStoreHoldsUpNeitherAnInterruptedReaderNorTheEnd) {
  const std::vector<FileInfo> files = numbered_files(3);
  Prefetcher prefetcher({});
  prefetcher.expect(files, [](const std::string&, std::size_t) {
    Until().sleep_for(std::chrono::hours(1));
    return ObjectStore::Range{};
  });
  std::stop_source job;
  job.request_stop();
  const InterruptScope scope(job.get_token());
  EXPECT_THROW(prefetcher.take(files[0]), Interrupted);
}

}  // namespace
}  // namespace millrace::cloud

#include "fs/spill_file.h"

#include <gtest/gtest.h>
#include <millrace/fs/file_system.h>
#include <sys/stat.h>

#include <filesystem>
#include <random>
#include <string>
#include <vector>

#include "support/files.h"

namespace millrace::test {
namespace {

constexpr std::size_t kMebibyte = std::size_t{1} << 20U;

std::string noise(std::size_t size, std::mt19937_64& random) {
  std::string bytes;
  while (bytes.size() < size) bytes += std::to_string(random());
  bytes.resize(size);
  return bytes;
}

/// Describes the one open file in `folder`, which has no name there.
struct stat spill_file_in(const std::string& folder) {
  struct stat status{};
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code ignored;
    if (std::filesystem::read_symlink(entry, ignored).string().starts_with(folder))
      ::stat(entry.path().c_str(), &status);
  }
  EXPECT_NE(status.st_size, 0);
  return status;
}

TEST(SpillFile, KeepsEveryLiveExtentWhileItWritesOverDeadOnes) {
  const Scratch folder;
  SpillWriter file(folder.root());
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must replay.
  std::vector<std::pair<Extent, std::string>> live(20);
  for (int round = 0; round < 400; ++round) {
    auto& [extent, expected] = live[random() % live.size()];
    std::string bytes;
    extent.read(bytes);
    ASSERT_TRUE(bytes == expected) << "in round " << round;

    expected.clear();
    for (std::size_t appends = random() % 4; appends > 0; --appends) {
      const std::string more = noise(random() % 2 == 0 ? random() % 5000 : random() % 300'000, random);
      file.append(more);
      expected += more;
    }
    extent = file.finish();
  }
  EXPECT_GT(file.bytes_written(), 30 * kMebibyte);
  EXPECT_LT(spill_file_in(folder.root()).st_size, 8 * kMebibyte);
}

TEST(SpillFile, GivesItsDiskSpaceBackOnceMostOfItIsDead) {
  const Scratch folder;
  SpillWriter file(folder.root());
  std::vector<Extent> extents(400);
  for (Extent& extent : extents) {
    file.append(std::string(100'000, 'x'));
    extent = file.finish();
  }
  extents.resize(1);
  EXPECT_LT(512 * spill_file_in(folder.root()).st_blocks, 9 * kMebibyte);
  std::string bytes;
  extents.front().read(bytes);
  EXPECT_EQ(bytes, std::string(100'000, 'x'));
}

TEST(UncachedFile, HasAllThatWasAppendedWhateverItsSize) {
  const Scratch folder;
  const std::string path = folder.path("data");
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must replay.
  for (const std::size_t size : {std::size_t{0}, std::size_t{1}, 4 * kMebibyte, (8 * kMebibyte) + 4097}) {
    const std::string bytes = noise(size, random);
    const std::unique_ptr<WritableFile> file = file_system_for(path)->create(path);
    file->expect_no_reads();
    for (std::size_t done = 0; done < size; done += 99'991) file->append(bytes.substr(done, 99'991));
    file->close();
    EXPECT_TRUE(read_file(path) == bytes) << "of " << size << " bytes";
  }
}

}  // namespace
}  // namespace millrace::test

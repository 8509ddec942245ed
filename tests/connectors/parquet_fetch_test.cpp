#include <millrace/formats.h>

#include <atomic>
#include <random>

#include "support/files.h"
#include "support/forwarding_file_system.h"
#include "support/pipelines.h"

// How Parquet is fetched from a file system whose every read is a request.
namespace millrace::test {
namespace {

struct Traffic {
  std::atomic<std::size_t> requests = 0;
  std::atomic<std::size_t> bytes = 0;
  std::function<void()> on_planned_request = [] {};
};

class RemoteFile final : public ReadableFile {
 public:
  RemoteFile(std::string contents, Traffic& traffic) : contents_(std::move(contents)), traffic_(traffic) {}

  bool is_remote() const override { return true; }

  std::size_t read_at(std::uint64_t offset, std::span<char> buffer) override {
    ++traffic_.requests;
    traffic_.bytes += buffer.size();
    return contents_.copy(buffer.data(), buffer.size(), offset);
  }

  std::size_t read_range(std::uint64_t offset, std::span<char> buffer) override {
    traffic_.on_planned_request();
    return read_at(offset, buffer);
  }

 private:
  std::string contents_;
  Traffic& traffic_;
};

class RemoteFiles final : public ForwardingFileSystem {
 public:
  RemoteFiles() : ForwardingFileSystem("remote", [](const std::string&) {}) {}

  std::unique_ptr<ReadableFile> open(const std::string& path) override {
    return std::make_unique<RemoteFile>(read_file(path.substr(path.find("://") + 3)), traffic);
  }

  std::optional<FileInfo> stat(const std::string& path) override {
    std::optional<FileInfo> info = ForwardingFileSystem::stat(path);
    if (info) info->path = path;
    return info;
  }

  Traffic traffic;
};

struct Photo {
  Number id = 0;
  Bytes front;
  Bytes unwanted;
  Bytes back;
  Number year = 0;
};

struct WantedOfPhoto {
  Number id = 0;
  Bytes front;
  Bytes back;
  Number year = 0;
};

constexpr Number kRows = 20'000;
constexpr std::size_t kFrontSize = 2'000;
constexpr std::size_t kBackSize = 400;

Bytes noise(Number seed, std::size_t size) {
  std::mt19937_64 random(static_cast<std::uint64_t>(seed));
  std::vector<std::uint64_t> words(size / sizeof(std::uint64_t));
  std::ranges::generate(words, std::ref(random));
  return Bytes(std::as_bytes(std::span(words)));
}

class RemoteParquet : public ::testing::Test {
 protected:
  /// One row group, of which 48 MB is wanted. That is more than is fetched ahead.
  RemoteParquet() {
    register_file_system("remote", files);
    const auto photo = [](Number id) {
      return Photo{id, noise(id, kFrontSize), noise(-id, 400), noise(id + kRows, kBackSize), 2026};
    };
    Pipeline p({.workers = 1, .memory_limit = GiB(8)});
    p | GenerateSequence(0, kRows) | Map(photo) | ParquetIO::write(folder.root() + "/photos").with_num_shards(1);
    p.run().wait_until_finish();
  }

  ReadRows<WantedOfPhoto> photos() const {
    return ParquetIO::read<WantedOfPhoto>("remote://" + folder.root() + "/photos-00000-of-00001.parquet");
  }

  Scratch folder;
  std::shared_ptr<RemoteFiles> files = std::make_shared<RemoteFiles>();
};

TEST_F(RemoteParquet, IsFetchedInFewRequestsThatOverlap) {
  Rendezvous four_at_once(4);
  files->traffic.on_planned_request = [&four_at_once] { four_at_once.arrive(); };
  std::atomic<std::size_t> bytes_at_first_row = 0;
  const auto is_intact = [&](const WantedOfPhoto& photo) {
    if (bytes_at_first_row == 0) bytes_at_first_row = files->traffic.bytes.load();
    return photo.front == noise(photo.id, kFrontSize) && photo.back == noise(photo.id + kRows, kBackSize) &&
           photo.year == 2026;
  };
  TestPipeline p({.workers = 1});
  PAssert::that(p | photos() | Filter(is_intact) | Count::globally()).is_singleton(kRows);
  p.run();

  const std::size_t wanted = kRows * (kFrontSize + kBackSize);
  EXPECT_LE(files->traffic.requests, 20);
  EXPECT_LT(files->traffic.bytes, wanted + MiB(1).bytes);
  EXPECT_LT(bytes_at_first_row, wanted);
}

TEST_F(RemoteParquet, FailsTheJobWhenTheStoreDoes) {
  files->traffic.on_planned_request = [] { throw FatalError("the credentials have expired"); };
  Pipeline p;
  p | photos().with_failures();
  EXPECT_THAT(failure_of(p), Mentions("the credentials have expired"));
}

}  // namespace
}  // namespace millrace::test

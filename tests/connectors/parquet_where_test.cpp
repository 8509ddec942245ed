// What a `where` lets through, and how little it then reads.
#include <millrace/formats.h>

#include <atomic>
#include <cmath>
#include <numeric>

#include "checkpoint/batch_restart.h"
#include "support/files.h"
#include "support/forwarding_file_system.h"
#include "support/pipelines.h"

namespace millrace::test {

struct Reading {
  Number id = 0;
  std::chrono::sys_days day;
  std::optional<double> level;
  std::uint64_t noise = 0;
};

struct ReadingAtSite {
  Number id = 0;
  double level = -1;
  std::optional<Number> site;

  static void describe(Schema<ReadingAtSite>& schema) { schema[&ReadingAtSite::level].or_default(); }
};

struct Serial {
  Number id = 0;
};

namespace {

using namespace std::chrono_literals;

class CountedFile final : public ReadableFile {
 public:
  CountedFile(std::unique_ptr<ReadableFile> file, bool is_remote, std::atomic<std::size_t>& bytes)
      : file_(std::move(file)), is_remote_(is_remote), bytes_(bytes) {}

  bool is_remote() const override { return is_remote_; }

  std::size_t read_at(std::uint64_t offset, std::span<char> buffer) override {
    bytes_ += buffer.size();
    return file_->read_at(offset, buffer);
  }

 private:
  std::unique_ptr<ReadableFile> file_;
  bool is_remote_;
  std::atomic<std::size_t>& bytes_;
};

class CountedFiles final : public ForwardingFileSystem {
 public:
  CountedFiles() : ForwardingFileSystem("counted", [](const std::string&) {}) {}

  std::unique_ptr<ReadableFile> open(const std::string& path) override {
    return std::make_unique<CountedFile>(ForwardingFileSystem::open(path), is_remote, bytes);
  }

  std::optional<FileInfo> stat(const std::string& path) override {
    std::optional<FileInfo> info = ForwardingFileSystem::stat(path);
    if (info) info->path = path;
    return info;
  }

  bool is_remote = false;
  std::atomic<std::size_t> bytes = 0;
};

constexpr Number kReadings = 300'000;
constexpr std::chrono::sys_days kFirstDay = 2026y / 1 / 1;

/// There are a thousand a day, and the first third have no level.
Reading reading(Number id) {
  return {id, kFirstDay + std::chrono::days(id / 1'000),
          id < kReadings / 3 ? std::nullopt : std::optional(static_cast<double>(id)), detail::hash_value(id)};
}

std::vector<Number> ids_from(Number first, Number last) {
  std::vector<Number> ids(static_cast<std::size_t>(last - first + 1));
  std::iota(ids.begin(), ids.end(), first);
  return ids;
}

class ParquetWhere : public BatchRestart {
 protected:
  ParquetWhere() { register_file_system("counted", files); }

  /// A small memory limit makes small row groups. Returns a path whose reads are counted.
  template <class Make>
  std::string write(const std::string& prefix, Number count, Make make, ByteSize memory_limit = GiB(8)) {
    Pipeline p({.workers = 1, .memory_limit = memory_limit});
    const auto make_all = [count, make](int, Output<decltype(make(0))>& out) {
      for (Number id = 0; id < count; ++id) out.emit(make(id));
    };
    const auto paths = p | Create({0}) | ParDo(make_all) | ParquetIO::write(folder.path(prefix)) | Collect();
    const std::string path = p.run().get(paths).at(0);
    file_size = std::filesystem::file_size(path);
    return "counted://" + path;
  }

  template <class T>
  std::vector<Number> ids(const ReadRows<T>& rows) {
    files->bytes = 0;
    Pipeline p;
    return run_sorted(p, p | rows | Map(&T::id));
  }

  std::shared_ptr<CountedFiles> files = std::make_shared<CountedFiles>();
  std::size_t file_size = 0;
};

TEST_F(ParquetWhere, TakesEachKindOfRange) {
  const auto all = ParquetIO::read<Reading>(write("few", 3'000, reading));
  EXPECT_EQ(ids(all.where(&Reading::id, equal_to(7))), ids_from(7, 7));
  EXPECT_EQ(ids(all.where(&Reading::id, less_than(7U))), ids_from(0, 6));
  EXPECT_EQ(ids(all.where(&Reading::id, at_most(7.5))), ids_from(0, 7));
  EXPECT_EQ(ids(all.where(&Reading::id, greater_than(2'990))), ids_from(2'991, 2'999));
  EXPECT_EQ(ids(all.where(&Reading::day, at_least(2026y / 1 / 3))), ids_from(2'000, 2'999));
  EXPECT_EQ(ids(all.where(&Reading::day, between(kFirstDay + 1h, kFirstDay + 47h))), ids_from(1'000, 1'999));
  EXPECT_EQ(ids(all.where(&Reading::noise, greater_than(-1)).where(&Reading::id, between(5, 9))), ids_from(5, 9));
  EXPECT_THAT(ids(all.where(&Reading::id, between(9, 5))), ::testing::IsEmpty());
  EXPECT_THAT(message_of<std::invalid_argument>([&] { return all.where(&Reading::level, at_most(std::nan(""))); }),
              Mentions("NaN"));
}

TEST_F(ParquetWhere, SkipsRowGroupsAndPages) {
  for (const ByteSize memory_limit : {GiB(8), MiB(1)}) {
    const auto all =
        ParquetIO::read<Reading>(write(std::to_string(memory_limit.bytes), kReadings, reading, memory_limit));
    for (const bool is_remote : {false, true}) {
      files->is_remote = is_remote;
      EXPECT_EQ(ids(all.where(&Reading::id, between(163'000, 164'000))), ids_from(163'000, 164'000));
      EXPECT_LT(files->bytes, file_size / 4);
      EXPECT_EQ(ids(all.where(&Reading::level, less_than(100'010))), ids_from(100'000, 100'009));
      EXPECT_LT(files->bytes, file_size / 4);
    }
    EXPECT_EQ(ids(all).size(), kReadings);
    EXPECT_GT(files->bytes, file_size * 9 / 10);
  }
}

TEST_F(ParquetWhere, ReadsOnlyTheFooterInAFolderThatCannotMatch) {
  const auto all = ParquetIO::read<ReadingAtSite>(write("site=3/part", kReadings, reading));
  EXPECT_THAT(ids(all.where(&ReadingAtSite::site, at_least(4))), ::testing::IsEmpty());
  EXPECT_LT(files->bytes, file_size / 20);
  EXPECT_EQ(ids(all.where(&ReadingAtSite::site, equal_to(3))).size(), kReadings);

  const auto nowhere = ParquetIO::read<ReadingAtSite>(write("site=NULL/part", 10, reading));
  EXPECT_THAT(ids(nowhere.where(&ReadingAtSite::site, at_least(0))), ::testing::IsEmpty());
}

TEST_F(ParquetWhere, PrefersAColumnToItsFolder) {
  EXPECT_EQ(ids(ParquetIO::read<Reading>(write("id=3/part", 10, reading)).where(&Reading::id, at_least(8))),
            ids_from(8, 9));
}

TEST_F(ParquetWhere, MatchesTheDefaultThatStandsInForNull) {
  const auto all = ParquetIO::read<ReadingAtSite>(write("part", kReadings, reading));
  EXPECT_EQ(ids(all.where(&ReadingAtSite::level, less_than(0))), ids_from(0, (kReadings / 3) - 1));
}

TEST_F(ParquetWhere, NamesTheRowOfALaterError) {
  const auto fail = [](const Reading& row) -> Number { throw std::runtime_error(fmt::format("id {}", row.id)); };
  Pipeline p;
  p |
      ParquetIO::read<Reading>(write("part", kReadings, reading))
          .where(&Reading::noise, equal_to(reading(200'000).noise)) |
      Map(fail);
  EXPECT_THAT(failure_of(p), ::testing::AllOf(Mentions("id 200000"), Mentions(".parquet, row 200001")));
}

TEST_F(ParquetWhere, IsPartOfItsSource) {
  const std::string path = write("part", 10, reading).substr(std::string_view("counted://").size());
  const auto ids_below = [&path](std::optional<Number> limit) {
    return [&path, limit](Pipeline& p) {
      const auto all = ParquetIO::read<Reading>(path);
      return p | (limit ? all.where(&Reading::id, less_than(*limit)) : all) | Map(&Reading::id);
    };
  };
  interrupt(ids_below(3));
  EXPECT_THAT(message_of<PipelineError>([&] { sum(ids_below(std::nullopt)); }), Mentions("id < 3"));
  EXPECT_THAT(message_of<PipelineError>([&] { sum(ids_below(5)); }), Mentions("id < 5"));
  EXPECT_EQ(sum(ids_below(3)), 3);
}

using GiantRowGroup = ParquetWhere;

TEST_F(GiantRowGroup, IsSharedByWorkers) {
  constexpr Number kRows = 2'200'001;
  const std::string path = write("part", kRows, [](Number id) { return Serial{id}; });
  Pipeline p;
  const auto cut = detail::parquet_format(detail::row_type<Serial>()).cut(p | FileIO::match(path));
  EXPECT_THAT(
      run_sorted(p, cut | Map([](const detail::FilePiece& piece) { return std::pair(piece.position, piece.line); })),
      ::testing::ElementsAre(::testing::Pair(0, 1), ::testing::Pair(0, 1'100'001)));

  const auto all = ParquetIO::read<Serial>(path);
  EXPECT_EQ(ids(all.where(&Serial::id, between(1'099'000, 1'101'000))), ids_from(1'099'000, 1'101'000));
  TestPipeline whole;
  PAssert::that(whole | all | Map(&Serial::id) | Sum::globally()).is_singleton(kRows * (kRows - 1) / 2);
  whole.run();
}

}  // namespace
}  // namespace millrace::test

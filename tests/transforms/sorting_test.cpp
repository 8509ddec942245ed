#include <filesystem>
#include <limits>
#include <random>

#include "io/key_ranges.h"
#include "support/files.h"
#include "support/pipelines.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

template <class T>
std::string sort_key(const T& value) {
  Encoder key;
  detail::append_to_sort_key(value, key);
  return std::string(key.bytes());
}

/// A later member of a key must not change the order either, which it could if one key were the start of another.
template <class T>
void expect_ascending(const std::vector<T>& values) {
  for (std::size_t i = 1; i < values.size(); ++i) {
    SCOPED_TRACE(i);
    EXPECT_LT(sort_key(std::tuple(values[i - 1], UINT64_MAX)), sort_key(std::tuple(values[i], 0UL)));
    EXPECT_GT(sort_key(std::tuple(Descending{values[i - 1]}, 0UL)),
              sort_key(std::tuple(Descending{values[i]}, UINT64_MAX)));
  }
}

TEST(SortKey, SortsAsItsValueDoes) {
  using namespace std::string_literals;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  expect_ascending<std::int8_t>({-128, -1, 0, 1, 127});
  expect_ascending<Number>({INT64_MIN, -256, -1, 0, 255, 256, INT64_MAX});
  expect_ascending<std::uint32_t>({0, 1, 1U << 31U, UINT32_MAX});
  expect_ascending<double>({-kInfinity, -2.5, -1e-320, 0, 1e-320, 1, kInfinity, -std::nan("")});
  expect_ascending<float>({-1, 0, 0.5, 2});
  expect_ascending<std::string>({"", "\0"s, "\0\0"s, "\0\xff"s, "\x01", "a", "a\0"s, "aa", "b", "\xff"});
  expect_ascending<std::optional<int>>({std::nullopt, -5, 0});
  expect_ascending<std::vector<int>>({{}, {-1}, {0}, {0, 0}, {1}});
  expect_ascending<KV<int, std::string>>({{1, "b"}, {2, "a"}, {2, "b"}});
  expect_ascending<Timestamp>({kMinTimestamp, at(-1), at(0), kMaxTimestamp});
  const Decimal most(std::string(38, '9'));
  expect_ascending<Decimal>({-most, -10, Decimal("-9.99"), Decimal("-1e-38"), 0, Decimal("1e-38"), Decimal("0.1"),
                             Decimal("0.11"), 1, Decimal("9.99"), 10, most});
  EXPECT_EQ(sort_key(-0.0), sort_key(0.0));
}

/// Texts of which many are equal, and many the same for a long way.
std::string text_of(std::uint64_t seed, Number row) {
  const std::uint64_t bits = detail::hash_combine(seed, static_cast<std::uint64_t>(row));
  return std::string(bits % 3 == 0 ? 300 : bits % 7, 'x') +
         std::to_string((bits >> 8U) % (seed % 2 == 0 ? 50 : 100'000));
}

TEST(SortValues, OfRandomGroupsAgreesWithStdSortOnEveryEngineShape) {
  const std::vector<PipelineOptions> shapes = engine_shapes();
  for (std::uint64_t seed = 0; seed < random_cases(shapes.size()); ++seed) {
    constexpr Number kRows = 9'000;
    const auto pair_of = [seed](Number row) { return KV{row % 5 == 0 ? row % 300 : 0, text_of(seed, row)}; };
    std::map<Number, Strings> groups;
    for (Number row = 0; row < kRows; ++row) groups[pair_of(row).key].push_back(pair_of(row).value);
    std::vector<KV<Number, Strings>> expected;
    for (auto& [key, values] : groups) {
      std::ranges::sort(values, std::greater());
      expected.push_back({key, values});
    }

    Pipeline p(shapes[seed % shapes.size()]);
    const auto in_order = p | GenerateSequence(0, kRows) | Map(pair_of) | GroupByKey() |
                          SortValues([](const std::string& text) { return Descending{std::string_view(text)}; }) |
                          Reshuffle() |
                          MapValues([](const Iterable<std::string>& values) { return values.to_vector(); });
    EXPECT_TRUE(run_sorted(p, in_order) == expected) << seed;
  }
}

TEST(RecordSorter, MergesMoreRunsThanItCanReadAtOnce) {
  constexpr std::uint64_t kCount = 90'000;
  stage::RecordSorter sorter(0, "");
  const std::string padding(200, ' ');
  for (std::uint64_t row = 0; row < kCount; ++row) {
    const std::string key = sort_key(row * 7919 % kCount);
    sorter.add({key, key + padding});
  }
  std::uint64_t next = 0;
  std::uint64_t in_place = 0;
  sorter.drain([&](std::string_view payload) { in_place += payload == sort_key(next++) + padding ? 1 : 0; });
  EXPECT_EQ(next, kCount);
  EXPECT_EQ(in_place, kCount);
}

TEST(RangeFinder, AgreesWithABinarySearchThoughKeysShareTheirFirstBytes) {
  using namespace std::string_literals;
  const std::string most(8, '\xff');
  const Strings keys = sorted<std::string>(
      {"", "\0"s, "a", "a\0"s, "abcdefgh", "abcdefgh\0"s, "abcdefghi", "abcdefgi", "b", "\xff", most, most + "a"});
  for (std::size_t chosen = 0; chosen < std::size_t{1} << keys.size(); ++chosen) {
    detail::RangeStarts starts;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if ((chosen >> i & 1U) != 0) starts.push_back(keys[i]);
    }
    const detail::RangeFinder ranges(starts);
    for (const std::string& key : keys)
      ASSERT_EQ(ranges.find(key), std::ranges::upper_bound(starts, key) - starts.begin()) << chosen;
  }
}

class SortedSink : public ::testing::Test {
 protected:
  /// The files in the order of their names, each with its contents.
  std::map<std::string, std::string> files() const {
    std::map<std::string, std::string> found;
    for (const auto& entry : std::filesystem::directory_iterator(folder.path("out")))
      found[entry.path().filename()] = folder.read("out/" + entry.path().filename().string());
    return found;
  }

  std::string all_text() const {
    std::string text;
    for (const auto& [name, contents] : files()) text += contents;
    return text;
  }

  static std::string expected_text(std::uint64_t seed, Number rows) {
    Strings lines;
    lines.reserve(static_cast<std::size_t>(rows));
    for (Number row = 0; row < rows; ++row) lines.push_back(text_of(seed, row));
    std::string text;
    for (const std::string& line : sorted(std::move(lines))) text += line + "\n";
    return text;
  }

  static PCollection<std::string> lines_of(Pipeline& p, std::uint64_t seed, Number rows) {
    return p | GenerateSequence(0, rows) | Map([seed](Number row) { return text_of(seed, row); });
  }

  auto sink() const { return TextIO::write(folder.path("out/part")); }

  Scratch folder;
};

TEST_F(SortedSink, WritesRandomLinesInOrderAcrossItsShards) {
  const std::vector<PipelineOptions> shapes = engine_shapes();
  for (std::uint64_t seed = 0; seed < random_cases(2 * shapes.size()); ++seed) {
    const Number rows = std::array<Number, 4>{4'000, 0, 9'000, 2}[seed % 4];
    const std::size_t shards = 1 + (seed % 7);
    Pipeline p(shapes[seed % shapes.size()]);
    lines_of(p, seed, rows) | sink().with_num_shards(shards).sorted_by(std::identity());
    p.run().wait_until_finish();
    EXPECT_EQ(files().size(), shards) << seed;
    EXPECT_TRUE(all_text() == expected_text(seed, rows)) << seed;
  }
}

TEST_F(SortedSink, SpreadsMuchOverSeveralFilesOfLikeSize) {
  constexpr Number kRows = 130'000;
  Pipeline p;
  p | GenerateSequence(0, kRows) | Map([](Number row) { return fmt::format("{:0100}", row * 7919 % kRows); }) |
      sink().sorted_by([](const std::string& line) { return std::stoll(line); });
  p.run().wait_until_finish();
  const auto written = files();
  ASSERT_GT(written.size(), 1);
  Number next = 0;
  for (const auto& [name, contents] : written) {
    EXPECT_GT(contents.size(), kRows * 101 / written.size() / 2) << name;
    for (std::size_t at = 0; at < contents.size(); at += 101) ASSERT_EQ(std::stoll(contents.substr(at, 100)), next++);
  }
  EXPECT_EQ(next, kRows);
}

TEST_F(SortedSink, NumbersItsFilesWithoutGapsIfTheirSizeIsLimited) {
  Pipeline p;
  lines_of(p, 1, 1'000) | WindowInto(Sessions(1s)) | sink().with_max_file_size(KiB(40)).sorted_by(std::identity());
  p.run().wait_until_finish();
  EXPECT_THAT(files(),
              ::testing::ElementsAre(::testing::Key("part-00000-of-00003"), ::testing::Key("part-00001-of-00003"),
                                     ::testing::Key("part-00002-of-00003")));
  EXPECT_TRUE(all_text() == expected_text(1, 1'000));
}

TEST_F(SortedSink, EndsWithTheSameFilesThoughItIsStoppedAgainAndAgain) {
  constexpr Number kRows = 40'000;
  int stops = 0;
  for (Duration patience = 1ms;; patience += (patience / 3) + 1ms) {
    Pipeline p({.workers = 1 + (static_cast<std::size_t>(stops) % 3),
                .memory_limit = MiB(2),
                .checkpoint_dir = folder.path("state"),
                .checkpoint_interval = 20ms});
    lines_of(p, 1, kRows) | sink().with_num_shards(5).sorted_by(std::identity());
    const PipelineResult job = p.run();
    if (job.wait_until_finish(patience) == JobState::kRunning) job.stop();
    if (job.wait_until_finish(kPatience) == JobState::kDone) break;
    ++stops;
  }
  EXPECT_GT(stops, 0);
  EXPECT_TRUE(all_text() == expected_text(1, kRows));
}

TEST_F(SortedSink, RefusesAStream) {
  Pipeline p;
  const auto lines = p | GenerateSequence::from(0) | Map([](Number x) { return std::to_string(x); });
  EXPECT_THAT(message_of([&] { lines | sink().sorted_by(std::identity()); }),
              Mentions("no last element", "SortValues"));
}

}  // namespace
}  // namespace millrace::test

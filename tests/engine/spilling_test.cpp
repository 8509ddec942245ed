#include <filesystem>
#include <map>
#include <numeric>

#include "support/files.h"
#include "support/pipelines.h"

namespace millrace::test {
namespace {

constexpr Number kCount = 20000;

/// A third of all numbers share one key; the other keys have a few each.
std::string key_of(Number x) { return x % 3 == 0 ? "hot" : "key " + std::to_string(x * 7919 % 3001); }

std::map<std::string, std::vector<Number>> expected_groups() {
  std::map<std::string, std::vector<Number>> groups;
  for (Number x = 0; x < kCount; ++x) groups[key_of(x)].push_back(x);
  return groups;
}

std::size_t open_files_in(const Scratch& folder) {
  std::size_t count = 0;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code closed_meanwhile;
    if (std::filesystem::read_symlink(entry, closed_meanwhile).string().starts_with(folder.root())) ++count;
  }
  return count;
}

struct GatherAll {
  static std::set<Number> create_accumulator() { return {}; }
  static void add_input(std::set<Number>& all, Number x) { all.insert(x); }
  static void merge(std::set<Number>& all, std::set<Number>& other) { all.merge(other); }
  static std::vector<Number> extract_output(const std::set<Number>& all) { return {all.begin(), all.end()}; }
};

TEST(Spilling, GroupsAndCombinesAsAMapDoesOnEveryEngineShape) {
  std::vector<KV<std::string, std::vector<Number>>> expected;
  for (const auto& [key, values] : expected_groups()) expected.push_back({key, values});
  for (const PipelineOptions& shape : engine_shapes()) {
    SCOPED_TRACE(shape.job_name);
    Pipeline p(shape);
    const auto pairs = p | GenerateSequence(0, kCount) | WithKeys(key_of);
    const auto grouped = pairs | GroupByKey() |
                         MapValues([](const Iterable<Number>& all) { return sorted(all.to_vector()); }) | Collect();
    const auto combined = pairs | Combine::per_key(GatherAll{}) | Collect();
    const PipelineResult result = p.run();
    EXPECT_TRUE(sorted(result.get(grouped)) == expected);
    EXPECT_TRUE(sorted(result.get(combined)) == expected);
  }
}

TEST(Spilling, HandsOnAKeyLargerThanMemoryLazilyAndLetsItBeReadTwice) {
  Pipeline p(tiny_budget(2));
  const auto groups = p | GenerateSequence(0, kCount) | WithKeys([](Number) { return 0; }) | GroupByKey() | Reshuffle();
  const auto facts = groups | Values() | Map([](const Iterable<Number>& values) {
                       return std::vector<Number>{std::ssize(values.resident()), std::ssize(values),
                                                  std::accumulate(values.begin(), values.end(), Number{0}),
                                                  *std::ranges::max_element(values)};
                     });
  EXPECT_THAT(run_sorted(p, facts),
              ::testing::ElementsAre(std::vector<Number>{0, kCount, kCount * (kCount - 1) / 2, kCount - 1}));
}

TEST(Spilling, JoinsAKeyLargerThanMemory) {
  Pipeline p(tiny_budget(2));
  const auto many = p | GenerateSequence(0, 150000) | WithKeys([](Number) { return 0; });
  const auto few = p | Create<KV<int, Number>>({{0, 1}, {0, 10}});
  const auto products =
      std::tuple(many, few) | Join::inner() | Map([](const auto& row) { return row.value.first * row.value.second; });
  EXPECT_EQ(run_sorted(p, products | Sum::globally()), std::vector<Number>{11 * Number{150000} * 149999 / 2});
}

TEST(Spilling, LeavesNoFileAfterAFailure) {
  const Scratch folder;
  Pipeline p({.workers = 2, .memory_limit = KiB(32), .temp_location = folder.root()});
  p | GenerateSequence(0, kCount) | WithKeys(key_of) | GroupByKey() |
      ParDo([&folder](const KV<std::string, Iterable<Number>>&) {
        throw std::runtime_error(open_files_in(folder) > 0 ? "failing with spill files open" : "nothing was spilled");
      });
  EXPECT_THAT(failure_of(p), Mentions("failing with spill files open"));
  EXPECT_EQ(open_files_in(folder), 0);
  EXPECT_EQ(folder.names(), Strings{});
}

TEST(Spilling, NamesATemporaryFolderThatCannotBeUsed) {
  const Scratch folder;
  Pipeline p({.memory_limit = KiB(32), .temp_location = folder.write("a file", "")});
  p | GenerateSequence(0, kCount) | WithKeys(key_of) | named("ByKey", GroupByKey());
  EXPECT_THAT(failure_of(p), Mentions("ByKey", "a file", "--temp_location"));
}

}  // namespace
}  // namespace millrace::test

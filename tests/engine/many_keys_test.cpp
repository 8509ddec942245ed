// Bounded jobs with enough keys that their lanes log rows, and group them only at the end.
#include <map>

#include "support/pipelines.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

/// With the middle budget, some key groups spill and others do not.
std::vector<PipelineOptions> budgets() {
  return {{.workers = 1, .job_name = "ample"},
          {.workers = 3, .memory_limit = MiB(6), .job_name = "middling"},
          {.workers = 1, .memory_limit = KiB(256), .job_name = "small"}};
}

std::uint64_t bits_of(std::uint64_t seed, Number row) {
  return detail::hash_combine(seed, static_cast<std::uint64_t>(row));
}

/// Keys that all fall into two key groups, so that few rows make their logs long.
std::vector<Number> crowded_keys(std::size_t count) {
  std::vector<Number> keys;
  keys.reserve(count);
  for (Number key = 0; keys.size() < count; ++key) {
    if (detail::key_group_of(detail::hash_value(key)) % 64 == 1) keys.push_back(key);
  }
  return keys;
}

TEST(ManyKeys, AreCombinedAsAMapDoesWhetherRandomRowsRepeatThemOrNot) {
  constexpr Number kRows = 60'000;
  for (const std::size_t count : {2'000U, 50'000U}) {
    const std::vector<Number> keys = crowded_keys(count);
    const auto pair_of = [&keys](Number row) { return KV{keys[bits_of(1, row) % keys.size()], row}; };
    std::map<Number, Number> sums;
    for (Number row = 0; row < kRows; ++row) sums[pair_of(row).key] += row;
    std::vector<KV<Number, Number>> expected;
    expected.reserve(sums.size());
    for (const auto& [key, sum] : sums) expected.push_back({key, sum});
    for (PipelineOptions options : budgets()) {
      // Short bundles leave the partial combine little to do.
      options.tuning = {.batch_size = 64, .scramble_seed = 1};
      Pipeline p(options);
      EXPECT_TRUE(run_sorted(p, p | GenerateSequence(0, kRows) | Reshuffle() | Map(pair_of) | Sum::per_key()) ==
                  expected)
          << options.job_name;
    }
  }
}

TEST(ManyKeys, AreCombinedInTheirWindowsThoughRowsJumpAboutAmongThem) {
  constexpr Number kRows = 80'000;
  const auto time_of = [](Number row) { return at(static_cast<Number>(bits_of(3, row) % 100'000)); };
  const auto pair_of = [](Number row) { return KV{fmt::format("{:020}", row % 37), row}; };
  using Sums = std::map<std::pair<Timestamp, std::string>, Number>;
  Sums expected;
  for (Number row = 0; row < kRows; ++row)
    expected[{std::chrono::floor<std::chrono::seconds>(time_of(row)), pair_of(row).key}] += row;
  for (const PipelineOptions& options : budgets()) {
    Pipeline p(options);
    const auto sums = p | GenerateSequence(0, kRows) | WithTimestamps(time_of) | Map(pair_of) |
                      WindowInto(FixedWindows(1s)) | Sum::per_key() |
                      Map([](const KV<std::string, Number>& sum, const Window& window) {
                        return std::pair(std::pair(window.start, sum.key), sum.value);
                      });
    const auto found = run_sorted(p, sums);
    EXPECT_EQ(found.size(), expected.size()) << options.job_name;
    EXPECT_TRUE(Sums(found.begin(), found.end()) == expected) << options.job_name;
  }
}

TEST(ManyKeys, KeepTheirValuesInTheOrderInWhichTheyCame) {
  constexpr Number kRows = 50'000;
  for (PipelineOptions options : budgets()) {
    options.workers = 1;
    Pipeline p(options);
    const auto in_order = p | GenerateSequence(0, kRows) |
                          WithKeys([](Number row) { return bits_of(2, row) % 3'000; }) | GroupByKey() |
                          Map([](const KV<std::uint64_t, Iterable<Number>>& group) {
                            return std::ranges::is_sorted(group.value) ? std::ssize(group.value) : 0;
                          });
    EXPECT_EQ(run_sorted(p, in_order | Sum::globally()), std::vector{kRows}) << options.job_name;
  }
}

/// A key, its session's start and end, and the sum of its rows.
using Session = std::array<Number, 4>;

TEST(ManyKeys, HaveTheSessionsOfASortThoughRandomClicksComeInNoOrder) {
  constexpr Number kRows = 80'000;
  constexpr Number kGap = 20;
  // A tenth of the clicks are of one user, whose sessions are long.
  const auto user_of = [](Number row) { return row % 10 == 0 ? 0 : static_cast<Number>(bits_of(3, row) % 500); };
  const auto time_of = [](Number row) { return static_cast<Number>(bits_of(4, row) % 30'000) - 100; };
  std::set<std::array<Number, 3>> clicks;
  for (Number row = 0; row < kRows; ++row) clicks.insert({user_of(row), time_of(row), row});
  std::vector<Session> expected;
  for (const auto& [user, time, row] : clicks) {
    if (expected.empty() || expected.back()[0] != user || expected.back()[2] <= time)
      expected.push_back({user, time, 0, 0});
    expected.back()[2] = time + kGap;
    expected.back()[3] += row;
  }

  const auto to_session = Map([](const KV<Number, Number>& sum, Timestamp time, const Window& window, Pane pane) {
    EXPECT_TRUE(time == window.max_timestamp() && pane == Pane{.timing = Pane::Timing::kOnTime});
    return Session{sum.key, milliseconds_of(window.start), milliseconds_of(window.end), sum.value};
  });
  for (const PipelineOptions& options : budgets()) {
    Pipeline p(options);
    const auto rows = p | GenerateSequence(0, kRows) | WithTimestamps([&](Number row) { return at(time_of(row)); }) |
                      WithKeys(user_of);
    const auto sessions = WindowInto(Sessions(Duration(kGap)));
    const auto combined = rows | sessions | Sum::per_key() | to_session | Collect();
    const auto grouped = rows | sessions | GroupByKey() | Combine::grouped_values(std::plus()) | to_session | Collect();
    const PipelineResult result = p.run();
    EXPECT_TRUE(sorted(result.get(combined)) == expected) << options.job_name;
    EXPECT_TRUE(sorted(result.get(grouped)) == expected) << options.job_name;
  }
}

/// Folds a key's rows in a way that depends on their order, and emits that once, at the time of its last row.
struct FoldInOrder {
  struct State {
    ValueState<Number> folded{"folded"};
    EventTimer done{"done"};
  };

  static Number fold(Number so_far, Number row) { return ((so_far * 31) + row) % 1'000'003; }

  static void process(const KV<Number, Number>& pair, State& state, Output<KV<Number, Number>>&) {
    state.folded.edit() = fold(state.folded.edit(), pair.value);
    state.done.set(at(pair.value));
  }

  static void on_timer(Number key, State& state, Output<KV<Number, Number>>& out) {
    out.emit({key, state.folded.edit()});
  }
};

TEST(ManyKeys, ReachAStatefulStepInOrderAndBeforeTheirTimers) {
  constexpr Number kRows = 200'000;
  for (const std::size_t count : {400U, 30'000U}) {
    const std::vector<Number> keys = crowded_keys(count);
    // The first rows have keys of their own, which make the state large.
    const auto key_of = [&keys](Number row) { return row < 30'000 ? -1 - row : keys[bits_of(5, row) % keys.size()]; };
    std::map<Number, Number> folded;
    for (Number row = 0; row < kRows; ++row) folded[key_of(row)] = FoldInOrder::fold(folded[key_of(row)], row);
    std::vector<KV<Number, Number>> expected;
    expected.reserve(folded.size());
    for (const auto& [key, value] : folded) expected.push_back({key, value});
    for (PipelineOptions options : budgets()) {
      options.workers = 1;
      Pipeline p(options);
      EXPECT_TRUE(run_sorted(p, p | GenerateSequence(0, kRows) | WithKeys(key_of) | ParDo(FoldInOrder{})) == expected)
          << options.job_name;
    }
  }
}

}  // namespace
}  // namespace millrace::test

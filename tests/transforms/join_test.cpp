// Every kind of join against nested loops, whichever side is complete first and whether or not it is broadcast.
#include <random>

#include "support/pipelines.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using Left = KV<std::string, std::string>;
using Right = KV<std::string, Number>;
using Row = KV<std::string, std::pair<std::optional<std::string>, std::optional<Number>>>;

/// A table whose rows are a function of their numbers. A fifth of them have one key.
struct Table {
  std::string key_of(Number row) const {
    const std::uint64_t bits = detail::hash_combine(salt, static_cast<std::uint64_t>(row));
    const std::uint64_t key = is_skewed && bits % 5 == 0 ? 0 : (bits >> 8U) % keys;
    return std::string(key % 2 == 0 ? "k" : "a key too long for a string's own buffer ") + std::to_string(key);
  }
  Left left(Number row) const {
    return {key_of(row), "a value too long for a string's own buffer " + std::to_string(row)};
  }
  Right right(Number row) const { return {key_of(row), row}; }

  Number rows;
  std::uint64_t keys;
  std::uint64_t salt;
  bool is_skewed;
};

struct Model {
  Model(const Table& lefts, const Table& rights) {
    std::multimap<std::string, Number> by_key;
    std::set<std::string> left_keys;
    for (Number row = 0; row < rights.rows; ++row) by_key.emplace(rights.key_of(row), row);
    for (Number row = 0; row < lefts.rows; ++row) {
      const auto [key, value] = lefts.left(row);
      left_keys.insert(key);
      const auto [first, end] = by_key.equal_range(key);
      for (auto match = first; match != end; ++match) pairs.push_back({key, {value, match->second}});
      (first == end ? only_left : matched_left).push_back({key, {value, std::nullopt}});
    }
    for (const auto& [key, value] : by_key) {
      if (!left_keys.contains(key)) only_right.push_back({key, {std::nullopt, value}});
    }
  }

  std::vector<Row> pairs;
  std::vector<Row> matched_left;
  std::vector<Row> only_left;
  std::vector<Row> only_right;
};

std::vector<Row> all_of(std::initializer_list<std::vector<Row>> parts) {
  std::vector<Row> rows;
  for (const std::vector<Row>& part : parts) rows.insert(rows.end(), part.begin(), part.end());
  return sorted(std::move(rows));
}

void expect_joins_as_the_model(const PipelineOptions& shape, const Table& lefts, const Table& rights) {
  Pipeline p(shape);
  const std::tuple inputs(
      p | GenerateSequence(0, lefts.rows) | Map([lefts](Number row) { return lefts.left(row); }),
      p | GenerateSequence(0, rights.rows) | Map([rights](Number row) { return rights.right(row); }));
  const auto to_row = [](const auto& joined) { return Row{joined.key, joined.value}; };
  const auto check_stamp = Map([](const Row& row, Timestamp time, Pane pane) {
    EXPECT_TRUE(time == kEndOfGlobalWindow && pane == Pane{.timing = Pane::Timing::kOnTime});
    return row;
  });
  const auto rows_of = [&](const auto& join) { return inputs | join | Map(to_row) | check_stamp | Collect(); };
  const auto lefts_of = [&](const auto& join) {
    return inputs | join | Map([](const Left& left) { return Row{left.key, {left.value, std::nullopt}}; }) | Collect();
  };
  const Model model(lefts, rights);
  const std::vector<std::pair<Collected<Row>, std::vector<Row>>> cases{
      {rows_of(Join::inner()), all_of({model.pairs})},
      {rows_of(Join::left_outer()), all_of({model.pairs, model.only_left})},
      {rows_of(Join::right_outer()), all_of({model.pairs, model.only_right})},
      {rows_of(Join::full_outer()), all_of({model.pairs, model.only_left, model.only_right})},
      {lefts_of(Join::semi()), all_of({model.matched_left})},
      {lefts_of(Join::anti()), all_of({model.only_left})}};
  const PipelineResult result = p.run();
  for (std::size_t kind = 0; kind < cases.size(); ++kind)
    EXPECT_TRUE(sorted(result.get(cases[kind].first)) == cases[kind].second) << "kind " << kind;
}

TEST(Join, OfRandomTablesAgreesWithNestedLoops) {
  const std::vector<PipelineOptions> shapes = engine_shapes();
  for (std::uint64_t seed = 0; seed < random_cases(30); ++seed) {
    std::mt19937_64 random(seed);
    const auto draw = [&random](bool is_skewed) {
      const std::array<Number, 4> sizes{0, 3, 60, 700};
      const Number rows = sizes[random() % sizes.size()];
      return Table{rows, rows > 100 ? 400 + (random() % 400) : 1 + (random() % 80), random(), is_skewed};
    };
    const Table lefts = draw(seed % 2 == 0);
    const Table rights = draw(seed % 2 == 1);
    SCOPED_TRACE(seed);
    expect_joins_as_the_model(shapes[seed % shapes.size()], lefts, rights);
  }
}

TEST(Join, JoinsALargeSideAsItComesOnceTheSmallOneIsComplete) {
  constexpr Number kRows = 200'000;
  for (const bool is_small_on_the_left : {true, false}) {
    Pipeline p({.workers = 1});
    Number read = 0;
    Number read_before_a_result = -1;
    const auto large = p | GenerateSequence(0, kRows) | Map([&read](Number x) {
                         ++read;
                         return KV{x % 10, x};
                       });
    const auto small = p | GenerateSequence(0, 10) | Map([](Number x) { return KV{x, x}; });
    const auto count = (is_small_on_the_left ? std::tuple(small, large) : std::tuple(large, small)) | Join::inner() |
                       Keys() | Map([&](Number key) {
                         if (read_before_a_result < 0) read_before_a_result = read;
                         return key;
                       }) |
                       Count::globally();
    EXPECT_EQ(run_sorted(p, count), std::vector{kRows});
    EXPECT_LT(read_before_a_result, kRows);
  }
}

TEST(Join, PairsACollectionWithItself) {
  TestPipeline p;
  const auto pairs = p | Create<KV<int, int>>({{1, 1}, {1, 2}, {2, 3}});
  PAssert::that(std::tuple(pairs, pairs) | Join::inner() | Values())
      .contains_in_any_order({{1, 1}, {1, 2}, {2, 1}, {2, 2}, {3, 3}});
  p.run();
}

TEST(Join, FiltersWithinEachWindow) {
  TestPipeline p;
  const auto keyed_at = [&p](const std::vector<Number>& times) {
    return p | Create(times) | WithTimestamps(at) | WindowInto(FixedWindows(10ms)) | WithKeys([](Number) { return 0; });
  };
  const std::tuple inputs(keyed_at({1, 2, 15}), keyed_at({7, 8, 25}));
  PAssert::that(inputs | Join::semi() | Values()).contains_in_any_order({1, 2});
  PAssert::that(inputs | Join::anti() | Values()).contains_in_any_order({15});
  p.run();
}

TEST(Join, RefusesToFilterInWindowsOfSeveralPanes) {
  Pipeline p;
  const auto pairs =
      p | Create<KV<int, int>>({{1, 1}}) | WindowInto().triggering(Repeatedly(AfterCount(1))).discarding();
  EXPECT_THAT(message_of([&] { std::tuple(pairs, pairs) | Join::anti(); }), Mentions("several panes", "Never()"));
}

}  // namespace
}  // namespace millrace::test

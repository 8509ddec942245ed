#include <cmath>

#include "support/pipelines.h"

namespace millrace::test {
namespace {

using Pair = KV<std::string, int>;

PCollection<Pair> scores(Pipeline& p) { return p | Create<Pair>({{"a", 3}, {"b", -1}, {"a", 8}, {"a", 1}}); }

struct LetterSet {
  static std::set<char> create_accumulator() { return {}; }
  static void add_input(std::set<char>& letters, const std::string& word) { letters.insert(word.begin(), word.end()); }
  static void merge(std::set<char>& letters, const std::set<char>& other) {
    letters.insert(other.begin(), other.end());
  }
  static std::string extract_output(const std::set<char>& letters) { return {letters.begin(), letters.end()}; }
};

TEST(Combine, TakesACombineFnOrAFunction) {
  TestPipeline p;
  const auto pairs = scores(p);
  PAssert::that(pairs | Keys() | Combine::globally(LetterSet{})).is_singleton("ab");
  PAssert::that(pairs | Combine::per_key(std::multiplies())).contains_in_any_order({{"a", 24}, {"b", -1}});
  PAssert::that(pairs | GroupByKey() | Combine::grouped_values([](int a, int b) { return a + b; }))
      .contains_in_any_order({{"a", 12}, {"b", -1}});
  p.run();
}

TEST(Combine, OfNothingHasAResultOnlyWhereOneIsMeaningful) {
  TestPipeline p;
  const auto nothing = p | Create<int>({});
  PAssert::that(nothing | Count::globally()).is_singleton(0);
  PAssert::that(nothing | Sum::globally()).is_singleton(0);
  PAssert::that(nothing | Top::largest(2)).is_singleton({});
  PAssert::that(nothing | Sum::globally().without_defaults()).is_empty();
  PAssert::that(nothing | Min::globally()).is_empty();
  PAssert::that(nothing | Mean::globally()).is_empty();
  PAssert::that(nothing | Combine::globally(std::multiplies())).is_empty();
  p.run();
}

TEST(Statistics, AreTakenPerKey) {
  TestPipeline p;
  const auto pairs = scores(p);
  PAssert::that(pairs | Count::per_key()).contains_in_any_order({{"a", 3}, {"b", 1}});
  PAssert::that(pairs | Sum::per_key()).contains_in_any_order({{"a", 12}, {"b", -1}});
  PAssert::that(pairs | Min::per_key()).contains_in_any_order({{"a", 1}, {"b", -1}});
  PAssert::that(pairs | Max::per_key()).contains_in_any_order({{"a", 8}, {"b", -1}});
  PAssert::that(pairs | Mean::per_key()).contains_in_any_order({{"a", 4.0}, {"b", -1.0}});
  PAssert::that(pairs | Top::largest_per_key(2)).contains_in_any_order({{"a", {8, 3}}, {"b", {-1}}});
  PAssert::that(pairs | Top::smallest_per_key(2)).contains_in_any_order({{"a", {1, 3}}, {"b", {-1}}});
  p.run();
}

TEST(Statistics, TakeAComparison) {
  const auto by_score = [](const Pair& a, const Pair& b) { return a.value < b.value; };
  TestPipeline p;
  PAssert::that(scores(p) | Max::globally(by_score)).is_singleton({"a", 8});
  PAssert::that(scores(p) | Top::smallest(2, by_score)).is_singleton({{"b", -1}, {"a", 1}});
  PAssert::that(scores(p) | Top::smallest(0, by_score)).is_singleton({});
  p.run();
}

TEST(Statistics, DoNotDependOnOrder) {
  for (const PipelineOptions& shape : engine_shapes()) {
    TestPipeline p(shape);
    PAssert::that(p | Create({INT32_MAX, INT32_MAX, 5, -INT32_MAX, -INT32_MAX}) | Sum::globally()).is_singleton(5);
    PAssert::that(p | Create<double>({NAN, 2, NAN, 1, 3}) | Min::globally()).is_singleton(1);
    PAssert::that(p | Create({16777216.0F, 1.0F, 1.0F}) | Sum::globally()).is_singleton(16777218.0F);
    p.run();
  }
}

TEST(Distinct, WorksOnStructs) {
  TestPipeline p;
  const auto pairs = p | Create<Pair>({{"a", 1}, {"a", 2}, {"a", 1}});
  PAssert::that(pairs | Distinct()).contains_in_any_order({{"a", 1}, {"a", 2}});
  PAssert::that(pairs | Count::per_element()).contains_in_any_order({{{"a", 1}, 2}, {{"a", 2}, 1}});
  p.run();
}

TEST(Sample, DrawsUniformlyAndWithoutReplacement) {
  constexpr Number kDraws = 2000;
  Pipeline p;
  const auto samples = p | GenerateSequence(0, 10 * kDraws) | Map([](Number x) { return KV{x / 10, x % 10}; }) |
                       Sample::fixed_size_per_key(3) | Values();
  const auto sizes = samples | Map([](const auto& sample) { return std::set(sample.begin(), sample.end()).size(); }) |
                     Distinct() | Collect();
  const auto counts =
      samples | FlatMap([](const auto& sample) { return sample; }) | Count::per_element() | Values() | Collect();
  const auto all = p | GenerateSequence(0, 3) | Sample::any(5) | Collect();
  const PipelineResult result = p.run();
  EXPECT_EQ(result.get(sizes), std::vector<std::size_t>{3});
  EXPECT_EQ(sorted(result.get(all)), (std::vector<Number>{0, 1, 2}));
  ASSERT_EQ(result.get(counts).size(), 10);
  // Each count has a mean of 600 and a deviation of 20.5; these bounds are over seven deviations away.
  EXPECT_THAT(result.get(counts), ::testing::Each(::testing::AllOf(::testing::Gt(450), ::testing::Lt(750))));
}

}  // namespace
}  // namespace millrace::test

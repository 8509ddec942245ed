#include <millrace/transforms/sketches.h>

#include <cmath>
#include <limits>
#include <map>
#include <numeric>
#include <random>

#include "support/pipelines.h"

namespace millrace::test {
namespace {

using Numbers = std::vector<Number>;
using testing::ElementsAre;
using testing::HasSubstr;

Numbers numbers_from(Number first, Number count) {
  Numbers numbers(static_cast<std::size_t>(count));
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

template <class Sketch>
std::string stored(const Sketch& sketch) {
  return std::string(detail::encoded(sketch).bytes());
}

template <class Sketch>
Sketch restored(const Sketch& sketch) {
  const std::string bytes = stored(sketch);
  Decoder in(bytes);
  return decode<Sketch>(in);
}

/// Cuts the values into runs, and merges their sketches in a random tree. Sketches pass through their coder before
/// merges, and halfway through their input.
template <class Fn, class T>
auto sketch_of(Fn& fn, const std::vector<T>& values, std::size_t parts = 1, std::uint64_t seed = 0) {
  std::vector<detail::AccumulatorOf<Fn>> sketches(parts);
  for (std::size_t part = 0; part < parts; ++part) {
    const std::size_t first = values.size() * part / parts;
    const std::size_t end = values.size() * (part + 1) / parts;
    for (std::size_t index = first; index < end; ++index) {
      if (index == (first + end) / 2) sketches[part] = restored(sketches[part]);
      fn.add_input(sketches[part], values[index]);
    }
  }
  for (std::mt19937_64 chance(seed); sketches.size() > 1; sketches.pop_back()) {
    std::swap(sketches[chance() % sketches.size()], sketches.back());
    fn.merge(sketches[chance() % (sketches.size() - 1)], restored(sketches.back()));
  }
  return sketches.front();
}

TEST(ApproximateDistinct, IsExactAndSmallForFewValues) {
  ApproximateDistinctFn<std::string> fn;
  for (const std::size_t count : {0U, 1U, 2U, 3U, 100U, 1024U}) {
    Strings values;
    for (std::size_t index = 0; index < 3 * count; ++index) values.push_back(std::to_string(index % count));
    const auto sketch = sketch_of(fn, values, 5);
    EXPECT_EQ(fn.extract_output(sketch), count);
    EXPECT_LE(detail::heap_size(sketch), (16 * count) + 16);
  }
}

TEST(ApproximateDistinct, HasItsStatedErrorAndNoBiasAtEverySize) {
  constexpr double kError = 0.033;  // This is just above that of 1,024 registers, so the bound has no slack.
  const ApproximateDistinctFn<Number> fn({.standard_error = kError});
  const std::uint64_t trials = random_cases(200);
  std::map<Number, std::vector<double>> errors;
  for (std::uint64_t trial = 0; trial < trials; ++trial) {
    auto sketch = fn.create_accumulator();
    Number count = 0;
    // The original estimator is biased where it changes method, at 2,560.
    for (const Number size : {65, 200, 1'000, 2'000, 2'600, 3'500, 5'000, 20'000}) {
      for (; count < size; ++count) fn.add_input(sketch, (static_cast<Number>(trial) << 32U) + count);
      errors[size].push_back((static_cast<double>(fn.extract_output(sketch)) / static_cast<double>(size)) - 1);
    }
    EXPECT_LE(detail::heap_size(sketch), 1'100);
  }
  const auto samples = static_cast<double>(trials);
  for (const auto& [size, each] : errors) {
    EXPECT_NEAR(std::reduce(each.begin(), each.end()) / samples, 0, (3 * kError / std::sqrt(samples)) + 0.002) << size;
    EXPECT_LT(std::sqrt(std::inner_product(each.begin(), each.end(), each.begin(), 0.0) / samples), 1.12 * kError)
        << size;
  }
}

TEST(ApproximateDistinct, DependsOnlyOnTheSetOfValues) {
  ApproximateDistinctFn<Number> fn({.standard_error = 0.033});
  for (const Number count : {63, 64, 65, 300, 10'000}) {
    const Numbers once = numbers_from(-20, count);
    Numbers twice = once;
    twice.insert(twice.end(), once.rbegin(), once.rend());
    for (const std::size_t parts : {1U, 2U, 7U, 300U})
      EXPECT_EQ(stored(sketch_of(fn, twice, parts, parts)), stored(sketch_of(fn, once))) << count << " " << parts;
  }
}

TEST(ApproximateDistinct, MergesSketchesOfAnotherErrorAtTheCoarser) {
  ApproximateDistinctFn<Number> fine;
  ApproximateDistinctFn<Number> coarse({.standard_error = 0.05});
  const auto fine_part = sketch_of(fine, numbers_from(0, 20'000));
  const auto coarse_part = sketch_of(coarse, numbers_from(15'000, 10'000));
  const std::string expected = stored(sketch_of(coarse, numbers_from(0, 25'000)));
  for (auto [into, other] : {std::pair(fine_part, coarse_part), std::pair(coarse_part, fine_part)}) {
    fine.merge(into, other);
    EXPECT_EQ(stored(into), expected);
  }
}

/// Returns the numbers below `count`, which are their own ranks, in one of five orders.
Numbers in_order(std::uint64_t order, Number count) {
  Numbers numbers = numbers_from(0, count);
  if (order % 5 == 1) std::ranges::reverse(numbers);
  if (order % 5 == 2) std::ranges::shuffle(numbers, std::mt19937_64(order));
  // This order closes in on the median from both ends, and the next is a sawtooth.
  if (order % 5 == 3) {
    for (Number& number : numbers) number = number % 2 == 0 ? number / 2 : count - 1 - (number / 2);
  }
  if (order % 5 == 4) std::ranges::stable_sort(numbers, {}, [](Number number) { return number % 64; });
  return numbers;
}

TEST(ApproximateQuantiles, AreExactForFewValues) {
  ApproximateQuantilesFn<Number> fn({0, 0.07, 0.5, 0.501, 1, 0.25});
  EXPECT_THAT(fn.extract_output(sketch_of(fn, in_order(2, 600), 7)), ElementsAre(0, 41, 299, 300, 599, 149));
  EXPECT_THAT(fn.extract_output(sketch_of(fn, Numbers{5})), ElementsAre(5, 5, 5, 5, 5, 5));
  EXPECT_THAT(fn.extract_output(fn.create_accumulator()), ElementsAre());
}

TEST(ApproximateQuantiles, HaveTheirStatedErrorInAnyOrderAndThroughMerges) {
  constexpr double kError = 0.02;
  std::vector<double> fractions;
  for (int percent = 0; percent <= 100; ++percent) fractions.push_back(percent / 100.0);
  ApproximateQuantilesFn<Number> fn(fractions, {.rank_error = kError});
  std::size_t misses = 0;
  const std::uint64_t trials = random_cases(20);
  for (std::uint64_t trial = 0; trial < trials; ++trial) {
    const auto count = static_cast<Number>(10'000 + (detail::hash_integer(trial) % 10'000));
    auto sketch = sketch_of(fn, in_order(trial, count), std::array{1U, 3U, 40U, 2'000U}[trial % 4], trial);
    EXPECT_LE(detail::heap_size(sketch), sizeof(Number) * 20 / kError + 512);
    const Numbers found = fn.extract_output(std::move(sketch));
    EXPECT_EQ(found.front(), 0);
    EXPECT_EQ(found.back(), count - 1);
    EXPECT_TRUE(std::ranges::is_sorted(found));
    for (std::size_t index = 0; index < found.size(); ++index) {
      const double error =
          std::abs((static_cast<double>(found[index] + 1) / static_cast<double>(count)) - fractions[index]);
      EXPECT_LT(error, 2 * kError) << trial;
      if (error > kError) ++misses;
    }
  }
  EXPECT_LE(misses, trials * fractions.size() / 100);
}

TEST(ApproximateQuantiles, KeepTheirErrorAndSizeOverABillionValues) {
  ApproximateQuantilesFn<Number> fn({0.1, 0.5, 0.9});
  auto sketch = sketch_of(fn, in_order(2, 1'000));
  for (int doubling = 0; doubling < 20; ++doubling) fn.merge(sketch, restored(sketch));
  EXPECT_LE(detail::heap_size(sketch), 17'000);
  const Numbers found = fn.extract_output(std::move(sketch));
  for (std::size_t index = 0; index < 3; ++index) EXPECT_LE(std::abs(found[index] - Numbers{99, 499, 899}[index]), 5);
}

TEST(ApproximateQuantiles, PutNanAfterEveryNumber) {
  std::vector<double> values;
  for (const Number number : in_order(2, 10'000))
    values.push_back(number < 9'000 ? static_cast<double>(number) : std::numeric_limits<double>::quiet_NaN());
  ApproximateQuantilesFn<double> fn({0, 0.5, 0.95, 1});
  EXPECT_THAT(fn.extract_output(sketch_of(fn, values, 3)),
              ElementsAre(0, testing::DoubleNear(5'000, 50), testing::IsNan(), testing::IsNan()));
}

TEST(ApproximateQuantiles, TakeAnyTypeAndOrder) {
  Strings words;
  for (const Number number : in_order(2, 3'000)) words.push_back(std::string(20, 'x') + std::to_string(1'000 + number));
  ApproximateQuantilesFn<std::string, std::greater<>> fn({0, 0.25, 1}, {.rank_error = 0.02});
  const Strings found = fn.extract_output(sketch_of(fn, words, 4));
  EXPECT_EQ(found[0].substr(20), "3999");
  EXPECT_NEAR(std::stod(found[1].substr(20)), 3'250, 60);
  EXPECT_EQ(found[2].substr(20), "1000");
}

/// Returns words whose frequencies follow Zipf's law: at random, in runs, or with the frequent ones first or last.
Strings skewed_words(std::uint64_t seed) {
  std::mt19937_64 chance(seed);
  Numbers numbers(10'000);
  for (Number& number : numbers) number = static_cast<Number>(std::exp(static_cast<double>(chance() % 10'000) / 1'000));
  if (seed % 4 == 1) std::ranges::sort(numbers);
  if (seed % 4 == 2) std::ranges::sort(numbers, std::greater());
  if (seed % 4 == 3) std::ranges::sort(numbers, {}, [](Number number) { return std::pair(number % 7, number); });
  Strings words;
  for (const Number number : numbers) words.push_back(std::to_string(number));
  return words;
}

TEST(FrequentItems, BoundEveryCountInAnyOrderAndThroughMerges) {
  FrequentItemsFn<std::string> fn(50, {.count_error = 0.02});
  for (std::uint64_t seed = 0; seed < random_cases(12); ++seed) {
    const Strings words = skewed_words(seed);
    const auto most_error = static_cast<Number>(words.size() / 50);
    std::map<std::string, Number> counts;
    for (const std::string& word : words) ++counts[word];

    const auto sketch = sketch_of(fn, words, std::array{1U, 9U, 1'000U}[seed % 3], seed);
    EXPECT_LE(detail::heap_size(sketch), 16'000);
    const std::vector<FrequentItem<std::string>> found = fn.extract_output(sketch);
    ASSERT_THAT(found.size(), testing::AllOf(testing::Gt(0), testing::Le(50)));
    EXPECT_TRUE(std::ranges::is_sorted(found, std::greater(), &FrequentItem<std::string>::at_most));
    for (const auto& [word, at_least, at_most] : found) {
      EXPECT_THAT(counts.at(word), testing::AllOf(testing::Ge(at_least), testing::Le(at_most))) << seed;
      EXPECT_LE(at_most - at_least, most_error) << seed;
      counts.erase(word);
    }
    for (const auto& [word, count] : counts) EXPECT_LE(count, std::min(most_error, found.back().at_most)) << seed;
  }
}

TEST(FrequentItems, AreExactForFewValues) {
  Numbers values;
  for (Number value = 0; value < 2'000; ++value)
    values.insert(values.end(), static_cast<std::size_t>(value < 3 ? 5 - value : 1), value);
  FrequentItemsFn<Number> fn(5);
  const auto found = fn.extract_output(sketch_of(fn, values, 3));
  using Item = FrequentItem<Number>;
  EXPECT_THAT(std::span(found).first(3), ElementsAre(Item{0, 5, 5}, Item{1, 4, 4}, Item{2, 3, 3}));
  std::ranges::reverse(values);
  EXPECT_EQ(fn.extract_output(sketch_of(fn, values)), found);
}

TEST(Sketches, KeepTheLayoutThatCheckpointsHold) {
  using namespace std::string_literals;
  ApproximateQuantilesFn<Number> quantiles({0.5});
  EXPECT_EQ(stored(sketch_of(quantiles, Numbers{7, 3})),
            "\0\0\0\2\7\3"
            "\0\0\0\0"
            "\0"
            "\2"s);
  FrequentItemsFn<Number> frequent(1);
  EXPECT_EQ(stored(sketch_of(frequent, Numbers{7, 7})),
            "\0\0\0\1\7\2\2"
            "\0"s);
  ApproximateDistinctFn<Number> distinct;
  EXPECT_EQ(stored(sketch_of(distinct, Numbers{7})),
            stored(std::tuple(std::vector{detail::hash_integer(detail::hash_integer(7))}, Bytes())));
}

struct Visit {
  Number page = 0;
  std::string user;
  std::optional<Number> milliseconds;
};

Visit visit_of(Number row) {
  const Number turn = row / 2;
  return {row % 2, turn % 4 == 0 ? "robot" : std::to_string(turn), turn < 2'000 ? std::optional(turn) : std::nullopt};
}

TEST(Sketches, AreAggregatesOnEveryEngine) {
  for (const PipelineOptions& shape : engine_shapes()) {
    Pipeline p(shape);
    const auto pages = p | GenerateSequence(0, 6'000) | Map(visit_of) |
                       Aggregate::by(&Visit::page)
                           .with(ApproximateDistinct::of(&Visit::user), FrequentItems::of(&Visit::user, 1),
                                 ApproximateQuantiles::of(&Visit::milliseconds, {0.5})) |
                       Collect();
    const auto results = p.run().get(pages);
    ASSERT_EQ(results.size(), 2) << shape.job_name;
    for (const auto& [page, result] : results) {
      const auto& [users, frequent, median] = result;
      EXPECT_NEAR(static_cast<double>(users), 2'251, 68);
      EXPECT_EQ(frequent.at(0).item, "robot");
      EXPECT_LE(frequent.at(0).at_least, 750);
      EXPECT_GE(frequent.at(0).at_most, 750);
      EXPECT_THAT(median, testing::Optional(ElementsAre(testing::AllOf(testing::Ge(980), testing::Le(1'020)))));
    }
  }
}

TEST(Sketches, WorkGloballyPerKeyAndInWindows) {
  Pipeline p;
  const auto numbers = p | GenerateSequence(0, 300) | WithTimestamps(at);
  const auto windowed = numbers | WindowInto(SlidingWindows(Duration(200), Duration(100)));
  const auto pairs = numbers | Map([](Number number) { return KV{number % 2, number % 2 == 0 ? number : 1}; });
  const auto nothing = numbers | Filter([](Number) { return false; });

  const auto in_windows = windowed | ApproximateDistinct::globally().without_defaults() | Collect();
  const auto medians = windowed | ApproximateQuantiles::globally({0.5}) | Collect();
  const auto distinct = pairs | ApproximateDistinct::per_key() | Collect();
  const auto greatest = pairs | ApproximateQuantiles::per_key({1}) | Collect();
  const auto frequent =
      pairs | FrequentItems::per_key(1) |
      Map([](const KV<Number, std::vector<FrequentItem<Number>>>& top) { return top.value.at(0).at_most; }) | Collect();
  const auto no_values = nothing | ApproximateDistinct::globally() | Collect();
  const auto no_median = nothing | ApproximateQuantiles::globally({0.5}) | Collect();
  const auto no_items = nothing | FrequentItems::globally(3) | Collect();

  auto result = p.run();
  EXPECT_THAT(sorted(result.get(in_windows)), ElementsAre(100, 100, 200, 200));
  EXPECT_THAT(sorted(result.get(medians)), ElementsAre(Numbers{49}, Numbers{99}, Numbers{199}, Numbers{249}));
  EXPECT_THAT(sorted(result.get(distinct)), ElementsAre(KV<Number, Number>{0, 150}, KV<Number, Number>{1, 1}));
  EXPECT_THAT(sorted(result.get(greatest)), ElementsAre(KV<Number, Numbers>{0, {298}}, KV<Number, Numbers>{1, {1}}));
  EXPECT_THAT(sorted(result.get(frequent)), ElementsAre(1, 150));
  EXPECT_THAT(result.get(no_values), ElementsAre(0));
  EXPECT_THAT(result.get(no_median), ElementsAre());
  EXPECT_THAT(result.get(no_items), ElementsAre(ElementsAre()));
}

struct SummariseAtTheEnd {
  struct State {
    CombiningState<ApproximateDistinctFn<Number>> distinct{"distinct"};
    CombiningState<ApproximateQuantilesFn<Number>> greatest{"greatest", ApproximateQuantilesFn<Number>({1})};
    CombiningState<FrequentItemsFn<Number>> frequent{"frequent", FrequentItemsFn<Number>(1)};
    ValueState<Number> seen{"seen"};
  };

  static void process(const KV<Number, Number>& pair, State& state, Output<Numbers>& out) {
    state.distinct.add(pair.value);
    state.greatest.add(pair.value);
    state.frequent.add(pair.value);
    if (++state.seen.edit() == 1'000)
      out.emit({state.distinct.read(), state.greatest.read().at(0), state.frequent.read().at(0).at_least});
  }
};

TEST(Sketches, WorkInStateThatSpills) {
  Pipeline p(tiny_budget(2));
  const auto summaries = p | GenerateSequence::from(0).to(8'000) |
                         Map([](Number row) { return KV{row % 8, std::min<Number>(row / 8, 899)}; }) |
                         ParDo(SummariseAtTheEnd{});
  EXPECT_EQ(run_sorted(p, summaries), std::vector<Numbers>(8, {900, 899, 101}));
}

TEST(Sketches, RefuseArgumentsThatAreOutOfRange) {
  const auto refusal_of = [](const auto& transform) {
    Pipeline p;
    return message_of<PipelineError>([&] { p | GenerateSequence(0, 1) | transform; });
  };
  EXPECT_THAT(refusal_of(ApproximateDistinct::globally({.standard_error = 0})),
              testing::AllOf(HasSubstr("ApproximateDistinct"), HasSubstr("sketch_test.cpp"),
                             HasSubstr("must be from 0.001 to 0.1, not 0")));
  EXPECT_THAT(refusal_of(ApproximateQuantiles::globally({50, 99})), HasSubstr("must be from 0 to 1, not 50"));
  EXPECT_THAT(refusal_of(ApproximateQuantiles::globally({std::nan("")})), HasSubstr("not nan"));
  EXPECT_THAT(refusal_of(ApproximateQuantiles::globally({})), HasSubstr("at least one quantile"));
  EXPECT_THAT(refusal_of(ApproximateQuantiles::globally({0.5}, {.rank_error = 1})), HasSubstr("rank_error"));
  EXPECT_THAT(refusal_of(FrequentItems::globally(0)), HasSubstr("number of frequent items"));
  EXPECT_THAT(refusal_of(FrequentItems::globally(1, {.count_error = -1})), HasSubstr("count_error"));
}

}  // namespace
}  // namespace millrace::test

#include <list>
#include <map>

#include "support/pipelines.h"

namespace millrace::test {
namespace {

using Pair = KV<std::string, int>;

struct Person {
  std::string name;
  int age;
  bool is_adult() const { return age >= 18; }
};

std::size_t length(std::string_view text) noexcept { return text.size(); }

TEST(Create, TakesListsAndRanges) {
  TestPipeline p;
  PAssert::that(p | Create({"a", "b", "a"})).contains_in_any_order({"a", "a", "b"});
  PAssert::that(p | Create(std::vector{true, false})).contains_in_any_order({false, true});
  PAssert::that(p | Create<Number>(std::list{1, 2})).contains_in_any_order({1, 2});
  PAssert::that(p | Create(std::map<std::string, int>{{"a", 1}}) | Map([](const auto& entry) { return entry.first; }))
      .is_singleton("a");
  PAssert::that(p | Create<int>({})).is_empty();
  p.run();
}

TEST(GenerateSequence, IsHalfOpenUpToTheLargestNumber) {
  TestPipeline p;
  PAssert::that(p | GenerateSequence(-2, 1)).contains_in_any_order({-2, -1, 0});
  PAssert::that(p | GenerateSequence(INT64_MAX - 1, INT64_MAX)).is_singleton(INT64_MAX - 1);
  PAssert::that(p | GenerateSequence(3, 3)).is_empty();
  EXPECT_THAT(message_of([&] { p | GenerateSequence(3, 2); }), Mentions("before it begins"));
  p.run();
}

TEST(Map, TakesAnyCallable) {
  TestPipeline p;
  const auto people = p | Create<Person>({{"Ann", 30}, {"Bo", 9}});
  const auto names = people | Map(&Person::name);
  const std::string mark = "!";
  PAssert::that(people | Map(&Person::is_adult)).contains_in_any_order({true, false});
  PAssert::that(names | Map(length)).contains_in_any_order({3, 2});
  PAssert::that(names | Map([mark](auto&& name) { return name + mark; })).contains_in_any_order({"Ann!", "Bo!"});
  PAssert::that(names | Map(std::bind_front(std::plus(), mark))).contains_in_any_order({"!Ann", "!Bo"});
  PAssert::that(people | Map(std::function<int(const Person&)>(&Person::age))).contains_in_any_order({30, 9});
  p.run();
}

TEST(FlatMap, EmitsOrReturnsARangeOrAnOptional) {
  TestPipeline p;
  const auto lines = p | Create({"to be", "", "or"});
  PAssert::that(lines | FlatMap(words)).contains_in_any_order({"to", "be", "or"});
  PAssert::that(lines | FlatMap([](const std::string& line) { return std::vector(line.size() / 2, 'x'); }))
      .contains_in_any_order({'x', 'x', 'x'});
  PAssert::that(lines | FlatMap([](const std::string& line) { return line.empty() ? std::optional(0) : std::nullopt; }))
      .is_singleton(0);
  PAssert::that(lines | FlatMap([](const auto& line, Output<Pair>& out) {
                  if (line.size() == 2) out.emit({line, 2});
                }))
      .is_singleton({"or", 2});
  p.run();
}

TEST(FilterAndPartition, ChooseElements) {
  TestPipeline p;
  const auto people = p | Create<Person>({{"Ann", 30}, {"Bo", 9}, {"Cy", 35}});
  const PCollectionList<Person> decades = people | Partition(4, [](const Person& person) { return person.age / 10; });
  PAssert::that(people | Filter(&Person::is_adult)).contains_in_any_order({{"Ann", 30}, {"Cy", 35}});
  PAssert::that(decades[0]).is_singleton({"Bo", 9});
  PAssert::that(decades[1]).is_empty();
  PAssert::that(decades | Flatten() | Count::globally()).is_singleton(3);
  p.run();
}

TEST(Filter, KeepsTimestampsAndLeavesItsInputWholeForOtherSteps) {
  constexpr Number kRows = 5'000;
  const auto text_of = [](Number row) { return fmt::format("{:040}", row); };
  for (const PipelineOptions& shape : engine_shapes()) {
    Pipeline p(shape);
    const auto texts = p | GenerateSequence(0, kRows) | WithTimestamps(at) | Map(text_of);
    const auto count_ending_in = [&](char digit) {
      return texts | Filter([digit](const std::string& text) { return text.back() == digit; }) |
             Filter([&](const std::string& text, Timestamp time) { return text == text_of(milliseconds_of(time)); }) |
             Count::globally();
    };
    const PCollectionList counts(count_ending_in('3'), count_ending_in('x'), count_ending_in('3'));
    EXPECT_THAT(run_sorted(p, counts | Flatten()), ::testing::ElementsAre(0, kRows / 10, kRows / 10)) << shape.job_name;
  }
}

TEST(Filter, NamesTheElementForWhichItsFunctionThrows) {
  Pipeline p;
  p | GenerateSequence(0, 3'000) | Filter([](Number x) { return x == 1'777 ? throw std::runtime_error("no") : x < 9; });
  EXPECT_THAT(failure_of(p), Mentions("Filter", "element: 1777"));
}

TEST(Partition, FailsOnANumberOutOfRange) {
  Pipeline p;
  p | Create({"a"}) | Partition(2, [](const std::string&) { return -1; });
  EXPECT_THAT(failure_of(p), Mentions("partition -1", "0 to 1", "element: \"a\""));
}

TEST(Flatten, KeepsDuplicatesAndTakesAnEmptyList) {
  TestPipeline p;
  const auto once = p | Create({"x"});
  PAssert::that(PCollectionList(once, once, p | Create({"y"})) | Flatten() | Reshuffle())
      .contains_in_any_order({"x", "x", "y"});
  PAssert::that(PCollectionList<int>(p) | Flatten()).is_empty();
  p.run();
}

TEST(Pairs, AreMadeAndTakenApart) {
  TestPipeline p;
  const auto pairs =
      p | Create<Person>({{"a name that is not short", 30}}) | WithKeys(&Person::name) | MapValues(&Person::age);
  PAssert::that(pairs | Keys()).is_singleton("a name that is not short");
  PAssert::that(pairs | Values()).is_singleton(30);
  PAssert::that(pairs | KvSwap()).is_singleton({30, "a name that is not short"});
  p.run();
}

TEST(BatchElements, FillsBatchesUpToTheSize) {
  Pipeline p({.workers = 1});
  EXPECT_EQ(run_sorted(p, p | GenerateSequence(0, 5) | BatchElements(2)),
            (std::vector<std::vector<Number>>{{0, 1}, {2, 3}, {4}}));
}

TEST(Regex, MatchesFindsReplacesAndSplits) {
  TestPipeline p;
  const auto lines = p | Create({"a=1", "b=2, c=3", "é"});
  PAssert::that(lines | Regex::matches("(\\w)=\\d", 1)).is_singleton("a");
  PAssert::that(lines | Regex::matches_kv("(\\w)=(\\d)", 2, 1)).is_singleton({"1", "a"});
  PAssert::that(lines | Regex::find("\\d")).contains_in_any_order({"1", "2"});
  PAssert::that(lines | Regex::find_kv("(\\w)=(\\d)", 1, 2)).contains_in_any_order({{"a", "1"}, {"b", "2"}});
  PAssert::that(lines | Regex::find_all("=(\\d)", 1)).contains_in_any_order({"1", "2", "3"});
  PAssert::that(lines | Regex::replace_first("=(\\d)", "[\\1]")).contains_in_any_order({"a[1]", "b[2], c=3", "é"});
  PAssert::that(lines | Regex::replace_all("=\\d", "")).contains_in_any_order({"a", "b, c", "é"});
  PAssert::that(lines | Regex::split("[^\\p{L}]+")).contains_in_any_order({"a", "b", "c", "é"});
  PAssert::that(p | Create({",x,"}) | Regex::split(",", true)).contains_in_any_order({"", "x", ""});
  PAssert::that(p | Create({"éü"}) | Regex::split("")).contains_in_any_order({"é", "ü"});
  p.run();
}

TEST(Regex, RefusesABadPatternAtOnce) {
  Pipeline p;
  const auto lines = p | Create({"a"});
  EXPECT_THAT(message_of([&] { lines | Regex::find("(a"); }), Mentions("step \"Regex\"", "missing )"));
  EXPECT_THAT(message_of([&] { lines | Regex::find("(a)", 2); }), Mentions("has no group 2"));
  EXPECT_THAT(message_of([&] { lines | Regex::replace_all("a", "\\1"); }), Mentions("is not a replacement"));
}

}  // namespace
}  // namespace millrace::test

#include <random>

#include "support/pipelines.h"

namespace millrace::test {
namespace {

class RandomPatterns {
 public:
  std::string pattern(int depth = 0) {
    std::string text;
    for (std::size_t items = random_() % 5; items > 0; --items) {
      if (depth < 2 && random_() % 3 == 0) {
        text += pick({"(", "(", "(?:"}) + pattern(depth + 1) + ")" + pick({"", "", "", "?", "??"});
      } else if (random_() % 10 == 0) {
        text += pick({"^", "$", "\\b", "|", "|"});
      } else {
        text += pick({"a", "b", " ", "1", "\\.", ".", "\\d", "\\w", "\\S", "\\s", "[ab]", "[^ ]", "[]a]", "[^\\]1]"});
        text += pick({"", "", "", "*", "+", "+", "?", "*?", "+?", "??", "{2}", "{1,}", "{0,2}", "{1,3}?"});
      }
    }
    return text;
  }

  std::string line() {
    std::string text;
    for (std::size_t size = random_() % 10; size > 0; --size)
      text += random_() % 20 == 0 ? pick({"\n", "]", "é"}) : pick({"a", "a", "b", " ", "1", "."});
    return text;
  }

 private:
  std::string pick(const Strings& choices) { return choices[random_() % choices.size()]; }

  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): a failure must be repeatable.
};

/// What each way of matching gives for the lines, in their order.
auto all_matches(const Strings& lines, const std::string& pattern) {
  Pipeline p({.workers = 1});
  const auto input = p | Create(lines);
  const auto whole = input | Regex::matches_groups(pattern) | Collect();
  const auto first = input | Regex::find_groups(pattern) | Collect();
  const auto pieces = input | Regex::split(pattern, true) | Collect();
  const auto all_replaced = input | Regex::replace_all(pattern, "<\\0>") | Collect();
  const auto one_replaced = input | Regex::replace_first("(" + pattern + ")", "<\\1>") | Collect();
  auto result = p.run();
  return std::tuple(result.get(whole), result.get(first), result.get(pieces), result.get(all_replaced),
                    result.get(one_replaced));
}

TEST(Regex, RandomSimplePatternsMatchAsInRe2) {
  RandomPatterns random;
  Strings lines(150);
  std::ranges::generate(lines, [&random] { return random.line(); });
  for (int round = 0; round < 400; ++round) {
    // A pattern with a flag is left to RE2, and this flag changes nothing.
    const std::string pattern = random.pattern();
    ASSERT_EQ(all_matches(lines, pattern), all_matches(lines, "(?-i)" + pattern)) << pattern;
  }
}

TEST(Regex, LeavesTextThatTakesManyStepsToRe2) {
  const std::string line = std::string(5'000, 'a') + "c ab";
  const auto found = all_matches({line}, "a*a*a*a*a*a*a*a*(b)");
  EXPECT_THAT(std::get<0>(found), ::testing::IsEmpty());
  EXPECT_THAT(std::get<1>(found), ::testing::ElementsAre(Strings{"ab", "b"}));
}

TEST(Regex, GivesAllGroups) {
  TestPipeline p;
  const auto lines = p | Create({"GET /a 200", "x POST /b", "none"});
  const std::string pattern = R"((GET|POST) (?P<path>\S+)(?: (\d{3}))?)";
  const Strings get{"GET /a 200", "GET", "/a", "200"};
  PAssert::that(lines | Regex::matches_groups(pattern)).is_singleton(get);
  PAssert::that(lines | Regex::find_groups(pattern)).contains_in_any_order({get, Strings{"POST /b", "POST", "/b", ""}});
  p.run();
}

}  // namespace
}  // namespace millrace::test

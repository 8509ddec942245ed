#include <regex>

#include "support/timed_events.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Events = Pattern<TimedEvent>;
using Found = KV<int, Match<TimedEvent>>;

auto is(char letter) {
  return [letter](const TimedEvent& event) { return event.kind == letter - 'a'; };
}

/// A pattern, and the same for the oracle: a regular expression over the letters of the events within the time limit,
/// whose first group ends with the match's last event.
struct Case {
  Events pattern;
  std::string expression;
};

std::vector<Case> cases() {
  const Events a = Events::begin(is('a'));
  return {{a.times(3).followed_by(is('b')), "(a[^a]*a[^a]*a[^b]*b).*"},
          {a.next(is('b')).followed_by(is('c')), "(ab[^c]*c).*"},
          {a.times(2).consecutively().next(is('c')), "(aac).*"},
          {a.not_followed_by(is('b')), "(a)[^b]*"},
          {a.not_followed_by(is('b')).followed_by(is('c')), "(a[^bc]*c).*"},
          {a.followed_by(is('b')).at_least(2), "(a[^b]*b.*b)[^b]*"},
          {a.followed_by(is('b')).times(1, 3).consecutively(), "(a[^b]*b{1,3}).*"},
          {a.at_least(1).next(is('d')), "(a+d).*"},
          {a.followed_by(is('b')).not_followed_by(is('c')).not_followed_by(is('d')), "(a[^b]*b)[^cd]*"}};
}

/// Returns the ids of each match's first and last events.
std::vector<std::pair<Number, Number>> match_by_hand(const std::vector<TimedEvent>& all, const std::regex& expression,
                                                     Number within, bool overlaps) {
  std::map<int, std::vector<TimedEvent>> by_key;
  for (const TimedEvent& event : all) by_key[event.key].push_back(event);
  std::vector<std::pair<Number, Number>> matches;
  for (const auto& [key, events] : by_key) {
    for (std::size_t first = 0; first < events.size(); ++first) {
      std::string letters;
      for (std::size_t each = first; each < events.size() && events[each].time <= events[first].time + within; ++each)
        letters += static_cast<char>('a' + events[each].kind);
      std::smatch found;
      if (!std::regex_match(letters, found, expression)) continue;
      const std::size_t last = first + static_cast<std::size_t>(found.length(1)) - 1;
      matches.emplace_back(events[first].id, events[last].id);
      if (!overlaps) first = last;
    }
  }
  return sorted(matches);
}

TEST(Pattern, RandomStreamsAgreeWithRegularExpressions) {
  const CapturedLog quiet;
  std::size_t matches = 0;
  for (std::uint64_t seed = 0; seed < random_cases(108); ++seed) {
    const EventScript script(seed / 2, 4, true);
    const Case chosen = cases()[(seed / 4) % cases().size()];
    const Number within = seed % 5 == 0 ? 25 : 120;
    const bool overlaps = seed % 2 == 0;
    const auto find = FindMatches(chosen.pattern.within(Duration(within)));
    Pipeline p(shape_for(seed));
    const auto ends = script.read(p) | (overlaps ? find.overlapping() : find) |
                      Map([](const Found& found) { return std::pair(found.value.first().id, found.value.last().id); });
    const auto expected = match_by_hand(script.on_time(), std::regex(chosen.expression), within, overlaps);
    ASSERT_EQ(run_on_time(p, ends), expected) << "seed " << seed << ", " << chosen.expression;
    matches += expected.size();
  }
  EXPECT_GT(matches, 1000U);
}

PCollection<KeyedEvent> spelt(Pipeline& p, const std::string& letters) {
  TestStream<KeyedEvent> stream;
  for (Number time = 0; const char letter : letters) {
    if (letter != ' ') stream.add_elements({{0, {.kind = letter - 'a', .time = time, .id = time}}}, at(time));
    stream.advance_watermark_to(at(++time));
  }
  return p | stream;
}

PCollection<std::string> describe(const PCollection<Found>& matches, const std::string& label) {
  return matches | Map([label](const Found& found, Timestamp time) {
           std::string text = label;
           for (const auto& event : found.value.events) text += fmt::format(" {}:{}", event.step, event.value.id);
           return fmt::format("{} at {}", text, milliseconds_of(time));
         });
}

TEST(Pattern, GivesEachStepsEventsAndThePartialMatchesThatTimedOut) {
  Pipeline p;
  const auto pattern = Events::begin(is('a')).times(2).followed_by(is('b')).within(4ms);
  const auto [matches, timed_out] = spelt(p, "aca b a    aa") | FindMatches(pattern).with_timeouts();
  const auto both =
      PCollectionList<std::string>{describe(matches, "match"), describe(timed_out, "timeout")} | Flatten();
  EXPECT_THAT(run_on_time(p, both), ElementsAre("match 0:0 0:2 1:4 at 4", "timeout 0:11 0:12 at 15",
                                                "timeout 0:12 at 16", "timeout 0:6 at 10"));
}

TEST(Pattern, AConditionMayLookAtTheMatchSoFar) {
  Pipeline p;
  const auto rises = [](const TimedEvent& event, const Match<TimedEvent>& so_far) {
    return so_far.step(0).size() == 1 && event.kind > so_far.last().kind;
  };
  const auto pattern = Events::begin(is('b')).followed_by(rises).times(2).within(1s);
  EXPECT_THAT(run_on_time(p, describe(spelt(p, "badcdf") | FindMatches(pattern), "rise")),
              ElementsAre("rise 0:0 1:2 1:5 at 5"));
}

TEST(Pattern, TooManyPartialMatchesFailWithTheKeyAndAdvice) {
  Pipeline p;
  spelt(p, std::string(50, 'a')) | FindMatches(Events::begin(is('a')).followed_by(is('b')).within(1s)).with_limit(20);
  const std::string message = failure_of(p);
  EXPECT_THAT(message, HasSubstr("21 partial matches"));
  EXPECT_THAT(message, HasSubstr("with_limit"));
  EXPECT_THAT(message, HasSubstr("element"));
}

TEST(Pattern, RefusesWhatCannotBeMeant) {
  const auto refusal = [](const Events& pattern) {
    Pipeline p;
    return message_of<PipelineError>([&] { spelt(p, "a") | FindMatches(pattern); });
  };
  const Events a = Events::begin(is('a'));
  EXPECT_THAT(refusal(a), HasSubstr(".within(5min)"));
  EXPECT_THAT(refusal(a.times(0).within(1s)), HasSubstr("at least one event"));
  EXPECT_THAT(refusal(a.times(3, 2).within(1s)), HasSubstr("above its greatest"));
  EXPECT_THAT(refusal(a.not_followed_by(is('b')).times(2).within(1s)), HasSubstr("cannot be repeated"));
}

}  // namespace
}  // namespace millrace::test

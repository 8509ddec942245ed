#include "portable/model_cases.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

std::string text_of(Number number) { return std::to_string(number); }
std::string text_of(const std::optional<Number>& number) { return number ? text_of(*number) : "-"; }

template <class Joined>
PCollection<std::string> describe_pairs(const PCollection<Joined>& pairs) {
  return pairs | Map([](const Joined& pair, Timestamp time) {
           return fmt::format("{} {} at {}", text_of(pair.value.first), text_of(pair.value.second), millis(time));
         });
}

struct ListsRecent {
  struct State {
    Expiring<SetState<Number>> recent{"recent", 10ms, TimeDomain::kEventTime};
  };

  static void process(const Pair& pair, State& state, Output<std::string>& out) {
    state.recent.insert(pair.value);
    out.emit(detail::printed(std::set<Number>(state.recent.read())));
  }
};

/// The pairs are 1, 4, 6, 12, 31 and 50, each at its own time. Odd numbers are the left side of a join.
void expect_results_by_time(const PCollection<Pair>& pairs) {
  const auto is_odd = [](Number number) { return number % 2 == 1; };
  const std::tuple sides(pairs | Filter([=](const Pair& pair) { return is_odd(pair.value); }),
                         pairs | Filter([=](const Pair& pair) { return !is_odd(pair.value); }));
  expect_lines(describe_pairs(sides | IntervalJoin::full_outer(0ms, 5ms)),
               {"1 4 at 4", "1 6 at 6", "- 12 at 12", "31 - at 36", "- 50 at 50"});
  expect_lines(describe_pairs(sides | AsOfJoin::left_outer()), {"1 - at 1", "31 12 at 31"});
  expect_lines(pairs | ParDo(ListsRecent{}).in_time_order(),
               {"[1]", "[1, 4]", "[1, 4, 6]", "[4, 6, 12]", "[31]", "[50]"});

  const auto pattern = Pattern<Number>::begin(is_odd).followed_by(std::not_fn(is_odd)).times(2).within(10ms);
  const auto [matches, timed_out] = pairs | FindMatches(pattern).with_timeouts();
  const auto last = Map([](const KV<std::string, Match<Number>>& match) { return text_of(match.value.last()); });
  expect_lines(matches | last, {"6"});
  expect_lines(timed_out | last, {"31"});
}

}  // namespace

void bounded_by_time(const PBegin& p) {
  expect_results_by_time(timed(p, {{"a", 50}, {"a", 6}, {"a", 31}, {"a", 1}, {"a", 12}, {"a", 4}}));
}

void stream_by_time(const PBegin& p) {
  TestStream<Pair> script;
  const auto add = [&script](Number number) { script.add_elements({{"a", number}}, at(number)); };
  for (const Number number : {6, 1, 12}) add(number);
  script.advance_watermark_to(at(3));
  for (const Number number : {50, 4, 31}) add(number);
  script.advance_watermark_to(at(40));
  expect_results_by_time(p | script);
}

void async_calls(const PBegin& p) {
  const auto halve = [](const Number& number, const Completion<Pair>& done) {
    if (number % 2 == 0) return done({std::to_string(number / 2), number});
    done.reject("odd");
  };
  const auto [halves, failures] = p | GenerateSequence(0, 600) | AsyncMap(halve).with_limit(7).with_failures();
  PAssert::that(failures | Count::globally()).is_singleton(300);
  const auto look_up = [](const std::string& key) { return Number{std::stoll(key)}; };
  const auto found = halves | LookupJoin(look_up).with_cache(10, 1min) |
                     Map([](const KV<std::string, std::pair<Number, Number>>& pair) { return pair.value.second; });
  PAssert::that(found | Sum::globally()).is_singleton(299 * 300 / 2);
}

}  // namespace millrace::test

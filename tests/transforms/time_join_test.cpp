#include "support/timed_events.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

/// The ids of the two sides, of which a missing one is -1, and the result's time.
using Joined = std::tuple<Number, Number, Number>;

Number id_of(const TimedEvent& event) { return event.id; }
Number id_of(const std::optional<TimedEvent>& event) { return event ? event->id : -1; }

template <class Join>
std::vector<Joined> run_join(Pipeline& p, const PCollection<KeyedEvent>& events, const Join& join, Number late) {
  const auto joined = std::tuple(of_kind(events, 0), of_kind(events, 1)) | join;
  const auto describe = []<class Pair>(const PCollection<Pair>& pairs) {
    return pairs | Map([](const Pair& pair, Timestamp time) {
             return Joined(id_of(pair.value.first), id_of(pair.value.second), milliseconds_of(time));
           });
  };
  return run_on_time(p, describe(joined), late);
}

std::vector<Joined> join_by_hand(const std::vector<TimedEvent>& events, Number from, Number to, bool keeps_left,
                                 bool keeps_right) {
  std::vector<Joined> results;
  std::set<Number> paired;
  for (const TimedEvent& left : events) {
    for (const TimedEvent& right : events) {
      if (left.kind != 0 || right.kind != 1 || left.key != right.key) continue;
      if (right.time < left.time + from || right.time > left.time + to) continue;
      results.emplace_back(left.id, right.id, std::max(left.time, right.time));
      paired.insert({left.id, right.id});
    }
  }
  for (const TimedEvent& alone : events) {
    if (paired.contains(alone.id)) continue;
    if (alone.kind == 0 && keeps_left) results.emplace_back(alone.id, -1, alone.time + std::max<Number>(to, 0));
    if (alone.kind == 1 && keeps_right) results.emplace_back(-1, alone.id, alone.time + std::max<Number>(-from, 0));
  }
  return sorted(results);
}

TEST(IntervalJoin, RandomStreamsAgreeWithNestedLoops) {
  const CapturedLog quiet;
  const std::vector<std::pair<Number, Number>> intervals{{0, 10},  {-7, 7},     {0, 0}, {-30, -12},
                                                         {20, 25}, {-200, 300}, {-5, 0}};
  for (std::uint64_t seed = 0; seed < random_cases(84); ++seed) {
    const EventScript script(seed, 2, false);
    const auto [from, to] = intervals[seed % intervals.size()];
    const bool keeps_left = (seed / 7) % 2 == 1;
    const bool keeps_right = (seed / 14) % 2 == 1;
    Pipeline p(shape_for(seed));
    const auto run = [&, from = from, to = to](const auto& make) {
      return run_join(p, script.read(p), make(Duration(from), Duration(to), SourceLine::current()),
                      std::ssize(script.late()));
    };
    const auto inner_or_right = [&] { return keeps_right ? run(IntervalJoin::right_outer) : run(IntervalJoin::inner); };
    const auto left_or_full = [&] {
      return keeps_right ? run(IntervalJoin::full_outer) : run(IntervalJoin::left_outer);
    };
    ASSERT_EQ(keeps_left ? left_or_full() : inner_or_right(),
              join_by_hand(script.on_time(), from, to, keeps_left, keeps_right))
        << "seed " << seed;
  }
}

std::vector<Joined> as_of_by_hand(const std::vector<TimedEvent>& events, std::optional<Duration> age, bool is_outer) {
  std::vector<Joined> results;
  for (const TimedEvent& event : events) {
    if (event.kind != 0) continue;
    Number found = -1;
    for (const TimedEvent& version : events) {
      const bool is_in_force = version.time <= event.time && (!age || event.time - version.time <= age->count());
      if (version.kind == 1 && version.key == event.key && is_in_force) found = version.id;
    }
    if (found != -1 || is_outer) results.emplace_back(event.id, found, event.time);
  }
  return sorted(results);
}

TEST(AsOfJoin, RandomStreamsAgreeWithNestedLoops) {
  const CapturedLog quiet;
  for (std::uint64_t seed = 0; seed < random_cases(60); ++seed) {
    const EventScript script(seed, 2, true);
    const std::optional<Duration> age = seed % 7 < 3 ? std::optional(Duration(seed % 7 * 20)) : std::nullopt;
    const bool is_outer = seed % 2 == 0;
    Pipeline p(shape_for(seed));
    const auto [on_time, late] = script.read(p) | SplitLate().by_timestamp();
    const std::vector<Joined> results =
        is_outer ? run_join(p, on_time, AsOfJoin::left_outer(age), 0) : run_join(p, on_time, AsOfJoin::inner(age), 0);
    ASSERT_EQ(results, as_of_by_hand(script.on_time(), age, is_outer)) << "seed " << seed;
  }
}

KeyedEvent event(int kind, Number id) { return {0, {.kind = kind, .id = id}}; }

TEST(AsOfJoin, AVersionCountsFromItsOwnTimeEvenIfItIsLate) {
  const CapturedLog log;
  Pipeline p;
  const auto stream = TestStream<KeyedEvent>()
                          .add_elements({event(0, 1)}, at(10))
                          .add_elements({event(1, 100)}, at(10))
                          .advance_watermark_to(at(50))
                          .add_elements({event(1, 101), event(0, 2)}, at(20))
                          .add_elements({event(1, 99)}, at(5))
                          .add_elements({event(0, 3)}, at(50));
  EXPECT_EQ(run_join(p, p | stream, AsOfJoin::inner(), 1), (std::vector<Joined>{{1, 100, 10}, {3, 101, 50}}));
  EXPECT_THAT(log.text(), HasSubstr("SplitLate().by_timestamp()"));
}

TEST(IntervalJoin, RefusesWindowsAndAnIntervalThatIsBackwards) {
  const auto refusal = [](const auto& windows, Duration from, Duration to) {
    Pipeline p;
    const auto events = p | Create({event(0, 1)}) | WindowInto(windows);
    return message_of<PipelineError>([&] { std::tuple(events, events) | IntervalJoin::inner(from, to); });
  };
  EXPECT_THAT(refusal(FixedWindows(1min), 0s, 1s), HasSubstr("Put WindowInto(GlobalWindows()) before"));
  EXPECT_THAT(refusal(GlobalWindows(), 1s, 0s), HasSubstr("ends before it starts"));
  EXPECT_THAT(refusal(GlobalWindows(), 0s, Duration::max()), HasSubstr("10,000 years"));
}

}  // namespace
}  // namespace millrace::test

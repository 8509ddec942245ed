#include "support/timed_events.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// The key, the number of the call, its time, and whether it was a timer's.
using Call = std::tuple<int, Number, Number, bool>;
constexpr Number kGap = 9;

struct NumbersCalls {
  struct State {
    ValueState<Number> calls{"calls"};
    EventTimer quiet{"quiet"};
  };

  static void process(const KeyedEvent& event, Timestamp time, State& state, Output<Call>& out) {
    EXPECT_EQ(milliseconds_of(time), event.value.time);
    out.emit({event.key, state.calls.edit()++, event.value.time, false});
    state.quiet.set_after(Duration(kGap));
  }

  static void on_timer(int key, Timestamp time, State& state, Output<Call>& out) {
    out.emit({key, state.calls.edit()++, milliseconds_of(time), true});
  }
};

std::vector<Call> calls_by_hand(const std::vector<TimedEvent>& events) {
  std::map<int, std::vector<Number>> times;
  for (const TimedEvent& event : events) times[event.key].push_back(event.time);
  std::vector<Call> calls;
  for (const auto& [key, all] : times) {
    Number number = 0;
    for (std::size_t each = 0; each < all.size(); ++each) {
      calls.emplace_back(key, number++, all[each], false);
      if (each + 1 == all.size() || all[each + 1] > all[each] + kGap)
        calls.emplace_back(key, number++, all[each] + kGap, true);
    }
  }
  return calls;
}

TEST(TimeOrder, RandomElementsAndTimersComeInOrder) {
  const CapturedLog quiet;
  for (std::uint64_t seed = 0; seed < random_cases(60); ++seed) {
    const EventScript script(seed, 1, false);
    Pipeline p(shape_for(seed));
    const auto calls = script.read(p) | ParDo(NumbersCalls{}).in_time_order();
    ASSERT_EQ(run_on_time(p, calls, std::ssize(script.late())), calls_by_hand(script.on_time())) << "seed " << seed;
  }
}

struct AddsOffset {
  struct State {
    ValueState<Number> sum{"sum"};
  };

  static void process(const KV<int, Number>& pair, const Number& offset, State& state, Output<Number>& out) {
    if (pair.value == 0) throw std::runtime_error("nothing to add");
    out.emit(offset + (state.sum.edit() += pair.value));
  }
};

TEST(TimeOrder, WorksInWindowsWithSideInputsAndNamesAFailedElement) {
  const auto build = [](Pipeline& p, const std::vector<Number>& numbers) {
    const auto offset = p | Create({Number{1000}}) | AsSingleton();
    return p | Create(numbers) | WithTimestamps([](Number number) { return at(number); }) |
           WithKeys([](Number) { return 7; }) | WindowInto(FixedWindows(10ms)) |
           ParDo(AddsOffset{}).with_side_inputs(offset).in_time_order();
  };
  Pipeline p;
  EXPECT_THAT(run_on_time(p, build(p, {12, 3, 11, 1, 2})), ElementsAre(1001, 1003, 1006, 1011, 1023));
  Pipeline failing;
  build(failing, {1, 0});
  EXPECT_THAT(failure_of(failing), ::testing::AllOf(HasSubstr("nothing to add"), HasSubstr("7, 0")));
}

TEST(TimeOrder, AnElementWhoseTimeIsPastItsWindowsEndIsNotLost) {
  Pipeline p;
  const auto stream = TestStream<KeyedEvent>().add_elements({{0, {.time = 50}}}, at(1)).advance_watermark_to(at(20));
  const auto calls = p | stream | WindowInto(FixedWindows(10ms)) |
                     WithTimestamps([](const KeyedEvent&) { return at(50); }) | ParDo(NumbersCalls{}).in_time_order();
  EXPECT_THAT(run_on_time(p, calls), ::testing::Contains(Call(0, 0, 50, false)));
}

constexpr Number kLife = 45;

struct Sums {
  static Number create_accumulator() { return 0; }
  static void add_input(Number& sum, Number input) { sum += input; }
  static Number extract_output(Number sum) { return sum; }
};

/// The event's id, and what it found in each member.
using Seen = std::tuple<Number, Number, Number, std::map<int, Number>, std::set<int>, std::vector<Number>, Number>;

struct Remembers {
  struct State {
    Expiring<ValueState<Number>> last{"last", Duration(kLife), TimeDomain::kEventTime};
    Expiring<CombiningState<Sums>> sum{"sum", Duration(kLife), TimeDomain::kEventTime};
    Expiring<MapState<int, Number>> by_kind{"by_kind", Duration(kLife), TimeDomain::kEventTime};
    Expiring<SetState<int>> kinds{"kinds", Duration(kLife), TimeDomain::kEventTime};
    Expiring<BagState<TimedEvent>> bag{"bag", Duration(kLife), TimeDomain::kEventTime};
    Expiring<OrderedListState<Number>> list{"list", Duration(kLife), TimeDomain::kEventTime};
  };

  static void process(const KeyedEvent& keyed, Timestamp time, State& state, Output<Seen>& out) {
    const TimedEvent& event = keyed.value;
    std::vector<Number> bag;
    for (const TimedEvent& each : state.bag.read()) bag.push_back(each.id);
    out.emit({event.id, state.last.read().value_or(-1), state.sum.read(), state.by_kind.read(), state.kinds.read(), bag,
              static_cast<Number>(state.list.size())});
    state.last.write(event.id);
    state.sum.add(event.id);
    state.by_kind.put(event.kind, event.id);
    state.kinds.insert(event.kind);
    state.kinds.erase(event.kind + 1);
    state.bag.add(event);
    state.list.add(time, event.id);
  }
};

std::vector<Seen> remembered_by_hand(const std::vector<TimedEvent>& events) {
  std::vector<Seen> all;
  std::map<int, Number> sums;
  for (const TimedEvent& event : events) {
    auto& [id, last, sum, by_kind, kinds, bag, listed] = all.emplace_back();
    id = event.id;
    last = -1;
    for (const TimedEvent& earlier : events) {
      if (earlier.key != event.key || earlier.time >= event.time || earlier.time + kLife <= event.time) continue;
      last = by_kind[earlier.kind] = earlier.id;
      kinds.insert(earlier.kind);
      kinds.erase(earlier.kind + 1);
      bag.push_back(earlier.id);
      ++listed;
    }
    sum = last == -1 ? 0 : sums[event.key];
    sums[event.key] = sum + event.id;
  }
  return sorted(all);
}

TEST(TimeToLive, RandomEntriesOfEveryKindOfMemberExpireByThemselves) {
  const CapturedLog quiet;
  for (std::uint64_t seed = 0; seed < random_cases(45); ++seed) {
    const EventScript script(seed, 5, true);
    Pipeline p(shape_for(seed));
    ASSERT_EQ(run_on_time(p, script.read(p) | ParDo(Remembers{}).in_time_order()), remembered_by_hand(script.on_time()))
        << "seed " << seed;
  }
}

struct CountsLately {
  struct State {
    Expiring<SetState<Number>> seen{"seen", 1min};
  };

  static void process(const KV<int, Number>& pair, State& state, Output<std::string>& out) {
    if (state.seen.insert(pair.value)) out.emit(fmt::format("new {}", pair.value));
  }

  static void on_window_expiration(int key, Output<std::string>& out) { out.emit(fmt::format("kept {}", key)); }
};

TEST(TimeToLive, GoesByTheClockAndFreesAKeyThatGetsNoMoreElements) {
  Pipeline p;
  const auto stream = TestStream<KV<int, Number>>()
                          .add_elements({{1, 10}, {1, 11}, {2, 20}}, at(0))
                          .advance_processing_time(59s)
                          .add_elements({{1, 10}}, at(0))
                          .advance_processing_time(1s)
                          .add_elements({{1, 10}, {1, 11}}, at(0))
                          .advance_processing_time(30s);
  EXPECT_THAT(run_on_time(p, p | stream | ParDo(CountsLately{})),
              ElementsAre("kept 1", "new 10", "new 11", "new 11", "new 20"));
}

}  // namespace
}  // namespace millrace::test

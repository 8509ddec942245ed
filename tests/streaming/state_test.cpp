#include <map>
#include <random>

#include "support/pipelines.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using Pair = KV<std::string, int>;

struct Total {
  static Number create_accumulator() { return 0; }
  static void add_input(Number& sum, int input) { sum += input; }
  static Number extract_output(Number sum) { return sum; }
};

struct UsesEveryKind {
  struct State {
    ValueState<int> last{"last"};
    BagState<int> all{"all"};
    CombiningState<Total> sum{"sum"};
    MapState<int, int> counts{"counts"};
    SetState<int> odd{"odd"};
  };

  static void process(const Pair& pair, State& state) {
    state.last.write(pair.value);
    state.all.add(pair.value);
    state.sum.add(pair.value);
    state.counts.put(pair.value, state.counts.find(pair.value).value_or(0) + 1);
    state.odd.insert(pair.value);
    state.odd.erase(2);
  }

  static void on_window_expiration(const std::string& key, Timestamp time, State& state, Output<std::string>& out) {
    out.emit(key + " " +
             detail::printed(std::tuple(milliseconds_of(time), state.last.read(), state.all.take(), state.sum.read(),
                                        std::map<int, int>(state.counts.read()), std::set<int>(state.odd.read()))));
  }
};

TEST(State, IsKeptByKeyAndWindowUntilTheWindowExpires) {
  const CapturedLog quiet;
  for (const PipelineOptions& shape : engine_shapes()) {
    TestPipeline p(shape);
    const auto stream = TestStream<Pair>()
                            .add_elements({{"a", 2}, {"b", 5}}, at(1))
                            .add_elements({{"a", 7}}, at(11))
                            .advance_watermark_to(at(12))
                            .add_elements({{"a", 2}}, at(2))
                            .add_elements({{"a", 3}}, at(2))
                            .advance_watermark_to(at(15))
                            .add_elements({{"a", 9}}, at(2));
    PAssert::that(p | stream | WindowInto(FixedWindows(10ms)).with_allowed_lateness(5ms) | ParDo(UsesEveryKind{}))
        .contains_in_any_order({"a {9, 3, [2, 2, 3], 7, [(2, 2), (3, 1)], [3]}", "b {9, 5, [5], 5, [(5, 1)], [5]}",
                                "a {19, 7, [7], 7, [(7, 1)], [7]}"});
    EXPECT_EQ(p.run().metrics().counter("millrace", "dropped_late_elements"), 1);
  }
}

/// Does as each element's key says, and reports elements and timers as they come.
struct Obeys {
  using Order = KV<int, std::pair<std::string, Number>>;

  struct State {
    EventTimer alarm{"alarm"};
    ProcessingTimer clock{"clock"};
    EventTimerFamily family{"family"};
  };

  static void process(const Order& order, State& state, Output<std::string>& out) {
    const auto& [what, when] = order.value;
    if (what == "alarm") state.alarm.set(at(when));
    if (what == "clock") state.clock.set_after(Duration(when));
    if (what == "cancel") state.alarm.clear();
    if (what == "mark") out.emit("mark");
    if (what.size() == 1) state.family.set(what, at(when));
  }

  static void on_timer(int, FiredTimer timer, Timestamp time, State& state, Output<std::string>& out) {
    out.emit(fmt::format("{}{}@{}/{}", timer.name, timer.tag, milliseconds_of(timer.time), milliseconds_of(time)));
    if (timer.is(state.family) && timer.tag == "r" && timer.time < at(25)) state.family.set("r", timer.time + 10ms);
  }
};

class Script {
 public:
  Script& order(const std::string& what, Number when = 0) { return stream_.add_elements({{0, {what, when}}}), *this; }
  Script& watermark(Number time) {
    stream_.advance_watermark_to(at(time));
    return order("mark");
  }
  Script& wait(Number time) {
    stream_.advance_processing_time(Duration(time));
    return order("mark");
  }

  template <class Windows = GlobalWindows>
  std::string transcript(Windows windows = {}) const {
    std::string seen;
    Pipeline p;
    p | stream_ | WindowInto(windows) | ParDo(Obeys{}) |
        Callback([&seen](const std::string& each) { seen += each + " "; });
    p.run().wait_until_finish();
    return seen;
  }

 private:
  TestStream<Obeys::Order> stream_ = TestStream<Obeys::Order>().advance_watermark_to(at(0));
};

TEST(Timers, FireInOrderOnceTheWatermarkIsPastThem) {
  EXPECT_EQ(Script().order("alarm", 20).order("r", 5).order("x", 16).watermark(5).watermark(21).transcript(),
            "mark familyr@5/5 familyr@15/15 familyx@16/16 alarm@20/20 mark familyr@25/25 ");
}

TEST(Timers, AreReplacedAndCleared) {
  EXPECT_EQ(Script()
                .order("alarm", 5)
                .order("alarm", 30)
                .watermark(10)
                .order("alarm", 12)
                .watermark(40)
                .order("alarm", 50)
                .order("cancel")
                .transcript(),
            "mark alarm@12/12 mark ");
}

TEST(Timers, SetInThePastFireAtOnce) {
  EXPECT_EQ(Script().watermark(10).order("alarm", 3).order("mark").transcript(), "mark alarm@3/3 mark ");
}

TEST(Timers, FollowTheClockAndFireAtTheLatestWhenTheWindowExpires) {
  EXPECT_EQ(Script().order("clock", 100).wait(99).wait(1).transcript(), "mark clock@100/0 mark ");
  EXPECT_EQ(Script().order("clock", 100).order("alarm", 500).watermark(10).transcript(FixedWindows(10ms)),
            "alarm@9/9 clock@100/0 mark ");
}

TEST(Timers, HoldTheWatermarkForTheirOutput) {
  TestPipeline p;
  const auto stream = TestStream<Obeys::Order>()
                          .add_elements({{0, {"clock", 100}}}, at(3))
                          .advance_watermark_to(at(50))
                          .advance_processing_time(1s);
  PAssert::that(p | stream | ParDo(Obeys{}) | WindowInto(FixedWindows(10ms)) | Count::per_element())
      .in_on_time_pane(window_from(0, 10))
      .is_singleton({"clock@100/3", 1});
  p.run();
}

TEST(Timers, FireOnTheRealClockWhileTheJobIsIdle) {
  const Channel<Obeys::Order> orders;
  std::atomic<bool> fired = false;
  Pipeline p;
  p | orders.read() | ParDo(Obeys{}) | Callback([&fired](const std::string&) { fired = true; });
  const PipelineResult result = p.run();
  orders.push({0, {"clock", 30}});
  eventually([&fired] { return fired.load(); });
  orders.close();
  EXPECT_EQ(result.wait_until_finish(kPatience), JobState::kDone);
}

/// Emits and forgets a key's sum once it has been quiet for a while.
struct SumBursts {
  struct State {
    ValueState<Number> sum{"sum"};
    EventTimer quiet{"quiet"};
  };
  static void process(const KV<Number, Number>& pair, State& state) {
    state.sum.edit() += pair.value;
    state.quiet.set_after(3ms);
  }
  static void on_timer(Number key, State& state, Output<KV<Number, Number>>& out) {
    out.emit({key, state.sum.edit()});
    state.sum.clear();
  }
};

TEST(State, AndTimersLargerThanMemoryActAsAMapDoesOnRandomKeys) {
  for (std::uint64_t seed = 0; seed < random_cases(5); ++seed) {
    std::mt19937_64 random(seed);
    std::map<Number, std::pair<Number, Number>> open;  // A key's sum, and the time of its timer.
    std::vector<KV<Number, Number>> expected;
    TestStream<KV<Number, Number>> stream;
    for (Number time = 0; time < 20; ++time) {
      stream.advance_watermark_to(at(time));
      std::erase_if(open, [&](const auto& each) {
        return each.second.second < time && (expected.push_back({each.first, each.second.first}), true);
      });
      std::vector<KV<Number, Number>> bundle(400);
      for (auto& [key, value] : bundle) {
        key = static_cast<Number>(random() % 2000);
        value = static_cast<Number>(random() % 100);
        open[key] = {open[key].first + value, time + 3};
      }
      stream.add_elements(bundle);
    }
    for (const auto& [key, each] : open) expected.push_back({key, each.first});
    Pipeline p(engine_shapes()[seed % engine_shapes().size()]);
    EXPECT_TRUE(run_sorted(p, p | stream | ParDo(SumBursts{})) == sorted(expected)) << seed;
  }
}

TEST(State, IsRefusedWhereItCannotWork) {
  struct Twins {
    struct State {
      ValueState<int> a{"same"};
      BagState<int> b{"same"};
    };
    static void process(const Pair&, State&) {}
  };
  Pipeline p;
  const auto pairs = p | Create<Pair>({});
  EXPECT_THAT(message_of([&] { pairs | ParDo(Twins{}); }), Mentions("ParDo", "named \"same\""));
  EXPECT_THAT(message_of([&] { pairs | WindowInto(Sessions(1s)) | ParDo(UsesEveryKind{}); }),
              Mentions("windows that merge"));
}

TEST(Deduplicate, ForgetsAfterItsTime) {
  TestPipeline p;
  const auto stream = TestStream<Pair>()
                          .add_elements({{"a", 1}, {"a", 1}}, at(0))
                          .advance_processing_time(59s)
                          .add_elements({{"a", 1}}, at(1))
                          .add_elements({{"a", 2}}, at(1))
                          .advance_processing_time(1s)
                          .advance_watermark_to(at(6))
                          .add_elements({{"a", 1}}, at(7));
  const auto pairs = p | stream;
  PAssert::that(pairs | Deduplicate::values(1min) | Values()).contains_in_any_order({1, 2, 1});
  PAssert::that(pairs | Deduplicate::by(&Pair::key, 5ms, TimeDomain::kEventTime) | Values())
      .contains_in_any_order({1, 1});
  p.run();
}

TEST(GroupIntoBatches, EmitsWhenFullOverdueOrExpired) {
  TestPipeline p;
  TestStream<Pair> stream;
  for (int value = 1; value <= 6; ++value)
    stream.add_elements({{"a", value}}).advance_processing_time(value == 4 ? 1min : 1s);
  PAssert::that(p | stream | GroupIntoBatches(3, 1min) | Values()).contains_in_any_order({{1, 2, 3}, {4}, {5, 6}});
  PAssert::that(p | Create<Pair>({{"a", 1}, {"a", 1}, {"a", 1}}) | GroupIntoBatches(2) | Values())
      .contains_in_any_order({{1, 1}, {1}});
  p.run();
}

}  // namespace
}  // namespace millrace::test

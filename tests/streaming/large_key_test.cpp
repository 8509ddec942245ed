// Whole jobs in which one key has more windows, timers or values than its memory holds. Each is stopped twice, and
// resumed with other workers and a struct that has gained a field.
#include <random>

#include "checkpoint/operator.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

struct Before {
  Number number = 0;
};

struct After {
  Number factor = 1;
  Number number = 0;
};

template <class Value>
Number worth(const Value& value) {
  if constexpr (requires { value.factor; }) return value.factor * value.number;
  else return value.number;
}

template <class Value>
struct SumByWindow {
  struct State {
    BagState<Value> values{"values"};
    EventTimerFamily echoes{"echoes"};
  };

  static void process(const KV<int, Value>& pair, Timestamp time, State& state) {
    state.values.add(pair.value);
    state.echoes.set(std::to_string(pair.value.number), time);
  }

  static void on_timer(int, FiredTimer timer, Timestamp time, Output<std::string>& out) {
    out.emit(fmt::format("timer {} at {}", timer.tag, milliseconds_of(time)));
  }

  static void on_window_expiration(int, const Window& window, State& state, Output<std::string>& out) {
    Number sum = 0;
    for (const Value& value : state.values.read()) sum += worth(value);
    out.emit(fmt::format("window {}: {}", milliseconds_of(window.start), sum));
  }
};

/// An element is its own position in `times`.
class LargeKey : public Operator {
 protected:
  static constexpr Number kWidth = 10;
  static constexpr std::size_t kPerRun = 1500;

  /// Half of each run's elements share two times, and the others are scattered from the run's watermark on.
  LargeKey() {
    std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): a test must repeat.
    times.resize(3 * kPerRun);
    for (std::size_t i = 0; i < times.size(); ++i) {
      const auto scattered = watermark_of(i / kPerRun) + static_cast<Number>(random() % 12'000);
      times[i] = i % 2 == 0 ? scattered : 9000 + (static_cast<Number>(i % 4) * 8);
    }
  }

  static Number watermark_of(std::size_t run) { return 3000 * static_cast<Number>(run); }

  template <class Value>
  void run(std::size_t run, const std::string& workers) {
    Pipeline p(options_from({"--memory_limit=64KB", "--workers=" + workers, "--checkpoint_interval=50ms"}));
    const Channel<Number> numbers(2 * kPerRun);
    const auto pairs = p | named("Read", numbers.read()) |
                       named("Pair", Map([](Number number) { return KV{0, Value{.number = number}}; }));
    const auto keep = [this](const std::string& line) { results.push_back(line); };
    const auto describe = [](const KV<int, Iterable<Value>>& session, const Window& window) {
      Number sum = 0;
      for (const Value& value : session.value) sum += worth(value);
      return fmt::format("session {}: {}", milliseconds_of(window.start), sum);
    };
    const auto windows = pairs | WindowInto(FixedWindows(Duration(kWidth))) | named("Sum", ParDo(SumByWindow<Value>{}));
    const auto sessions =
        pairs | WindowInto(Sessions(Duration(kWidth))) | named("Sessions", GroupByKey()) | Map(describe);
    PCollectionList(windows | WindowInto(GlobalWindows()), sessions | WindowInto(GlobalWindows())) | Flatten() |
        named("Keep", Callback(keep));

    numbers.advance_watermark(at(watermark_of(run) - kWidth));
    for (std::size_t i = run * kPerRun; i < (run + 1) * kPerRun; ++i)
      numbers.push(static_cast<Number>(i), at(times[i]));
    if (run == 2) numbers.close();
    const PipelineResult job = p.run();
    if (run != 2) job.stop();
    ASSERT_EQ(job.wait_until_finish(kPatience), run == 2 ? JobState::kDone : JobState::kStopped);
  }

  Strings expected() const {
    Strings lines;
    lines.reserve(3 * times.size());
    std::map<Number, Number> by_time;
    std::map<Number, Number> by_window;
    for (Number number = 0; const Number time : times) {
      lines.push_back(fmt::format("timer {} at {}", number, time));
      by_window[time / kWidth * kWidth] += number;
      by_time[time] += number++;
    }
    for (const auto& [start, sum] : by_window) lines.push_back(fmt::format("window {}: {}", start, sum));
    for (auto each = by_time.begin(); each != by_time.end();) {
      const Number start = each->first;
      Number sum = 0;
      for (Number end = start + kWidth; each != by_time.end() && each->first < end; ++each) {
        end = each->first + kWidth;
        sum += each->second;
      }
      lines.push_back(fmt::format("session {}: {}", start, sum));
    }
    return sorted(lines);
  }

  std::vector<Number> times;
  Strings results;
};

TEST_F(LargeKey, KeepsItsWindowsTimersAndValuesThroughResumesAndEvolution) {
  run<Before>(0, "2");
  run<After>(1, "1");
  run<After>(2, "3");
  const Strings wanted = expected();
  Strings differences;
  std::ranges::set_symmetric_difference(sorted(results), wanted, std::back_inserter(differences));
  EXPECT_THAT(differences, ::testing::IsEmpty());
}

TEST(LargeSession, IsHandedOnWithoutBeingLoaded) {
  constexpr Number kCount = 20'000;
  Pipeline p(tiny_budget(2));
  const auto facts = p | GenerateSequence(0, kCount) | WithTimestamps(at) | WithKeys([](Number) { return 0; }) |
                     WindowInto(Sessions(2ms)) | GroupByKey() | Values() | Map([](const Iterable<Number>& values) {
                       Number sum = 0;
                       for (const Number value : values) sum += value;
                       return std::vector<Number>{std::ssize(values.resident()), std::ssize(values), sum};
                     });
  EXPECT_THAT(run_sorted(p, facts), ::testing::ElementsAre(std::vector<Number>{0, kCount, kCount * (kCount - 1) / 2}));
}

}  // namespace
}  // namespace millrace::test

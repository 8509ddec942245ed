// A slow step or a large backlog must not keep a job from stopping, or keep its other work waiting.
#include <atomic>
#include <numeric>

#include "simulation/simulator.h"
#include "support/files.h"
#include "support/pipelines.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

/// Stands for a slow service. It notes each number that it is called with.
class Service {
 public:
  explicit Service(Duration delay) : delay_(delay) {}

  auto step() {
    return Map([this](Number number) {
      std::this_thread::sleep_for(delay_.load());
      const std::scoped_lock lock(mutex_);
      calls_.push_back(number);
      return number;
    });
  }

  void speed_up() { delay_ = Duration(0); }

  std::vector<Number> calls() {
    const std::scoped_lock lock(mutex_);
    return sorted(calls_);
  }

 private:
  std::atomic<Duration> delay_;
  std::mutex mutex_;
  std::vector<Number> calls_;
};

std::vector<Number> numbers_below(std::size_t count) {
  std::vector<Number> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

class SlowStep : public testing::Test {
 protected:
  static constexpr std::size_t kCount = 100'000;

  PipelineOptions options(std::size_t workers) const {
    return {.workers = workers, .checkpoint_dir = folder_.path("state")};
  }

  static PCollection<Number> all_at_once(Pipeline& p) {
    return p | Impulse() | FlatMap([](const Bytes&) { return numbers_below(kCount); });
  }

  void stop_once_called(Pipeline& p) {
    const PipelineResult result = p.run();
    eventually([this] { return service_.calls().size() >= 5; });
    result.stop();
    ASSERT_EQ(result.wait_until_finish(kPatience), JobState::kStopped);
    ASSERT_LT(service_.calls().size(), 1000);
    service_.speed_up();
  }

  /// `build` must call the service once for each of `kCount` numbers.
  template <class Build>
  void expect_to_stop_early_and_resume(const Build& build) {
    Pipeline first(options(2));
    build(first);
    stop_once_called(first);
    Pipeline second(options(3));
    build(second);
    EXPECT_EQ(second.run().wait_until_finish(), JobState::kDone);
    EXPECT_TRUE(service_.calls() == numbers_below(kCount));
  }

  Scratch folder_;
  Service service_{10ms};
};

TEST_F(SlowStep, HasItsQueueSavedByAStop) {
  expect_to_stop_early_and_resume([this](Pipeline& p) { all_at_once(p) | Reshuffle() | service_.step(); });
}

TEST_F(SlowStep, StopsEarlyWhenItIsFusedWithItsSource) {
  expect_to_stop_early_and_resume([this](Pipeline& p) { p | GenerateSequence(0, kCount) | service_.step(); });
}

struct PassOnValue {
  struct State {
    ValueState<Number> last{"last"};
  };
  static void process(const KV<Number, Number>& pair, State& state, Output<Number>& out) {
    state.last.write(pair.value);
    out.emit(pair.value);
  }
};

TEST_F(SlowStep, HasItsLanesSavedByAStop) {
  expect_to_stop_early_and_resume([this](Pipeline& p) {
    all_at_once(p) | WithKeys([](Number x) { return x % 7; }) | ParDo(PassOnValue{}) | service_.step();
  });
}

TEST_F(SlowStep, WithStableInputHoldsBackItsSourceAndStopsEarly) {
  std::atomic<std::size_t> read = 0;
  const auto count = [&read](Number number) {
    ++read;
    return number;
  };
  const auto build = [&](Pipeline& p) {
    p | GenerateSequence::from(0) | Map(count) | service_.step().with_stable_input();
  };
  Pipeline first(options(2));
  build(first);
  stop_once_called(first);
  EXPECT_LT(read, kCount);

  Pipeline second(options(1));
  build(second);
  const PipelineResult result = second.run();
  result.drain();
  ASSERT_EQ(result.wait_until_finish(kPatience), JobState::kDrained);
  EXPECT_TRUE(service_.calls() == numbers_below(read));
}

TEST_F(SlowStep, SavedQueueIsRefusedIfOnlyACounterSaysWhoseItIs) {
  const auto build = [this](Pipeline& p, bool has_another) {
    PCollection<Number> numbers = all_at_once(p);
    if (has_another) numbers = numbers | Reshuffle();
    numbers | Reshuffle() | Map([](Number x) { return x; }) | Reshuffle() | service_.step();
  };
  Pipeline first(options(2));
  build(first, false);
  stop_once_called(first);

  Pipeline changed(options(2));
  build(changed, true);
  EXPECT_THAT(failure_of(changed), testing::HasSubstr("Only a counter tells that step from another"));

  Pipeline same(options(2));
  build(same, false);
  EXPECT_EQ(same.run().wait_until_finish(), JobState::kDone);
  EXPECT_TRUE(service_.calls() == numbers_below(kCount));
}

TEST(Backfill, DoesNotStarveLiveInput) {
  std::atomic<Number> live = 0;
  Pipeline p({.workers = 1});
  p | named("Backfill", GenerateSequence(0, INT64_MAX / 2)) | Reshuffle() | ParDo([](Number) {});
  p | named("Live", GenerateSequence::from(0)) | Reshuffle() | ParDo([&live](Number) { ++live; });
  const PipelineResult result = p.run();
  eventually([&live] { return live >= 100'000; });
  result.cancel();
  EXPECT_EQ(result.wait_until_finish(), JobState::kCancelled);
}

/// Emits one number in each turn, a millisecond after the last.
struct Ticks {
  static OffsetRange initial_restriction(const Bytes&) { return {0, 40}; }
  static Continuation process(const Bytes&, OffsetTracker& tracker, ManualWatermark& watermark, Output<Number>& out) {
    const Number tick = tracker.restriction().begin;
    if (!tracker.try_claim(tick)) return Continuation::done();
    out.emit_at(at(tick), tick);
    watermark.advance_to(at(tick + 1));
    return Continuation::resume_after(1ms);
  }
};

// The combine keeps its input until the end of a bundle. If the worker in the slow call had such a bundle open, the
// last window could not close, and the simulator would find that everyone sleeps.
TEST(SlowCall, DoesNotHoldTheWatermarkOfAnotherStage) {
  for (std::uint64_t seed = 0; seed < random_cases(20); ++seed) {
    Simulator simulator(seed, true);
    Number counted = 0;
    Pipeline p({.workers = 2});
    const auto ticks = p | Impulse() | ParDo(Ticks{});
    ticks | WindowInto(FixedWindows(10ms)) | Count::per_element() | ParDo([&](const auto&) { ++counted; });
    ticks | Filter([](Number tick) { return tick == 15; }) | Reshuffle() |
        ParDo([&](Number) { simulator.block_until([&counted] { return counted >= 20; }); });
    EXPECT_EQ(simulator.run(p), Simulator::End::kDone) << seed;
    EXPECT_EQ(counted, 40);
  }
}

TEST(SlowCall, DoesNotStopOtherStagesWhileACheckpointWaitsForIt) {
  const Scratch folder;
  Simulator simulator(1, true);
  Number latest = 0;
  Pipeline p({.workers = 2, .checkpoint_dir = folder.path("state"), .checkpoint_interval = 10ms});
  const auto ticks = p | Impulse() | ParDo(Ticks{});
  ticks | ParDo([&latest](Number tick) { latest = tick; });
  ticks | Filter([](Number tick) { return tick == 2; }) | Reshuffle() |
      ParDo([&](Number) { simulator.block_until([&latest] { return latest == 39; }); });
  EXPECT_EQ(simulator.run(p), Simulator::End::kDone);
}

}  // namespace
}  // namespace millrace::test

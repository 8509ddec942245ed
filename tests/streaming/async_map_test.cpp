#include <future>
#include <numeric>

#include "checkpoint/operator.h"
#include "millrace/base/retry.h"
#include "support/timed_events.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Done = Completion<Number>;

std::vector<Number> numbers_below(Number end) {
  std::vector<Number> numbers(static_cast<std::size_t>(end));
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

/// A service that answers only when the test says so.
class HeldCalls {
 public:
  auto function() {
    return [this](const Number& number, const Done& done) {
      const detail::Lock lock(mutex_);
      held_.emplace(number, done);
    };
  }

  std::size_t count() {
    const detail::Lock lock(mutex_);
    return held_.size();
  }

  void answer(Number number) {
    eventually([&] {
      const detail::Lock lock(mutex_);
      const auto call = held_.extract(number);
      if (call) call.mapped()(number);
      return !call.empty();
    });
  }

 private:
  detail::Mutex mutex_;
  std::map<Number, Done> held_ MILLRACE_GUARDED_BY(mutex_);
};

TEST(AsyncMap, TakesCallbacksFuturesAndBlockingFunctions) {
  for (const PipelineOptions& shape : engine_shapes()) {
    Pipeline p(shape);
    const auto results = p | Create(numbers_below(3000)) |
                         AsyncMap([](const Number& number, const Done& done) { done(number + 1); }) |
                         AsyncMap([](const Number& number) { return number * 2; }).with_limit(4).unordered() |
                         AsyncMap([](const Number& number) {
                           return std::async(std::launch::deferred, [number] { return (number / 2) - 1; });
                         }).with_limit(3);
    EXPECT_EQ(run_sorted(p, results), numbers_below(3000)) << shape.job_name;
  }
}

TEST(AsyncMap, TheFunctionsMetricsAreTheSteps) {
  const auto count = [](const Number& number, const Done& done) {
    Counter("test", "calls").inc();
    done(number);
  };
  const auto measure = [](const Number& number) {
    Distribution("test", "numbers").update(number + 1);
    return number;
  };
  Pipeline p;
  p | Create(numbers_below(500)) | AsyncMap(count) | AsyncMap(measure).with_limit(5);
  const PipelineResult job = p.run();
  job.wait_until_finish();
  const MetricResults metrics = job.metrics();
  EXPECT_EQ(metrics.counter("test", "calls"), 500);
  const DistributionResult numbers = metrics.distribution("test", "numbers");
  EXPECT_EQ(std::tuple(numbers.count, numbers.sum, numbers.min, numbers.max), std::tuple(500, 125'250, 1, 500));
}

TEST(AsyncMap, OneWorkerKeepsItsLimitOfCallsInFlightAndTheirOrder) {
  HeldCalls service;
  Channel<Number> input;
  std::vector<Number> results;
  Pipeline p({.workers = 1});
  p | input.read() | AsyncMap(service.function()).with_limit(50) |
      Callback([&](Number number) { results.push_back(number); });
  const PipelineResult job = p.run();
  for (const Number number : numbers_below(200)) input.push(number, at(number));
  input.close();
  for (Number first = 0; first < 200; first += 50) {
    eventually([&] { return service.count() >= 50; });
    EXPECT_EQ(service.count(), 50U);
    for (Number number = first + 49; number >= first; --number) service.answer(number);
  }
  job.wait_until_finish();
  EXPECT_EQ(results, numbers_below(200));
}

TEST(AsyncMap, ASlowCallHoldsUpItsOwnKeyAndTheWatermarkAlone) {
  HeldCalls service;
  Channel<Number> input;
  std::atomic<Number> seen = 0;
  std::vector<Number> order;
  std::vector<Number> counts;
  Pipeline p({.workers = 2});
  const auto call = [start = service.function()](const KV<Number, Number>& pair, const Done& done) {
    start(pair.value, done);
  };
  const auto results = p | input.read() | WithKeys([](Number number) { return number % 2; }) | AsyncMap(call);
  results | Callback([&](Number number) {
    order.push_back(number);
    ++seen;
  });
  results | WindowInto(FixedWindows(1s)) | Count::globally().without_defaults() |
      Callback([&](Number count) { counts.push_back(count); });
  const PipelineResult job = p.run();
  for (const Number number : numbers_below(4)) input.push(number, at(number));
  input.advance_watermark(at(5000));
  for (const Number number : {2, 3, 1}) service.answer(number);
  eventually([&] { return seen == 2; });
  service.answer(0);
  input.close();
  job.wait_until_finish();
  EXPECT_THAT(order, ElementsAre(1, 3, 0, 2));
  EXPECT_THAT(counts, ElementsAre(4));
}

TEST(AsyncMap, ASlowServiceHoldsTheSourceBack) {
  HeldCalls service;
  std::atomic<Number> read = 0;
  Pipeline p({.workers = 2});
  p | GenerateSequence::from(0) | Map([&read](Number number) { return read = number; }) |
      AsyncMap(service.function()).with_limit(10);
  const PipelineResult job = p.run();
  for (const Number number : numbers_below(300)) service.answer(number);
  job.cancel();
  EXPECT_LT(read, 50'000);
}

TEST(AsyncMap, WaitsOutAServiceThatIsDownAndSaysSo) {
  const CapturedLog log;
  std::atomic<int> attempts = 0;
  std::optional<Done> never_answered;
  Pipeline p;
  const auto call = [&](const Number& number, const Done& done) {
    const int attempt = ++attempts;
    if (attempt == 1) done.fail("the scorer is down");
    if (attempt == 2) throw ServiceUnavailable("still down");
    if (attempt == 3) never_answered = done;
    if (attempt >= 4) done(number);
  };
  EXPECT_THAT(run_sorted(p, p | Create({Number{5}}) | named("Score", AsyncMap(call).with_timeout(200ms))),
              ElementsAre(5));
  EXPECT_GE(attempts, 4);
  EXPECT_THAT(log.text(), ::testing::AllOf(HasSubstr("Score"), HasSubstr("the scorer is down; trying again")));
}

TEST(AsyncMap, FailuresGoToTheirOutputOnceRetriesAreSpent) {
  const CapturedLog quiet;
  Pipeline p;
  const auto call = [](const Number& number, const Done& done) {
    if (number == 0) done(number);
    if (number == 1) done.reject("no such user");
    if (number == 2) done.fail("down");
    if (number == 3) throw std::runtime_error("odd");
  };
  const auto [results, failures] =
      p | Create(numbers_below(5)) | AsyncMap(call).with_retries({.attempts = 3, .first_delay = 1ms}).with_failures();
  PAssert::that(results).is_singleton(0);
  EXPECT_THAT(run_sorted(p, failures | Map([](const Failure<Number>& each) {
                              return fmt::format("{} {}", each.element, each.message);
                            })),
              ElementsAre("1 no such user", "2 down (after 3 attempts)", "3 odd (after 3 attempts)",
                          "4 the function dropped its Completion without an answer (after 3 attempts)"));
}

TEST(AsyncMap, AFailureNamesTheStepAndTheElementAndAFatalOneIsNeverDiverted) {
  Pipeline p;
  p | Create({Number{41}}) |
      named("Score", AsyncMap([](const Number&) -> Number { throw std::runtime_error("bad card"); }));
  EXPECT_THAT(failure_of(p), ::testing::AllOf(HasSubstr("Score"), HasSubstr("bad card"), HasSubstr("41")));
  Pipeline fatal;
  fatal | Create({Number{41}}) |
      AsyncMap([](const Number&) -> Number { throw FatalError("no model"); }).with_failures();
  EXPECT_THAT(failure_of(fatal), HasSubstr("no model"));
}

TEST(AsyncMap, ATimeOutOrTheEndOfTheJobInterruptsABlockingCall) {
  const CapturedLog quiet;
  std::atomic<int> started = 0;
  const auto wait = [&started](const Number& number) {
    ++started;
    Until().sleep_for(kPatience * 100);
    return number;
  };
  Pipeline p;
  p | Create({Number{1}}) | AsyncMap(wait).with_limit(1).with_timeout(20ms);
  const PipelineResult job = p.run();
  eventually([&] { return started >= 2; });
  job.cancel();
  EXPECT_EQ(job.wait_until_finish(), JobState::kCancelled);
}

TEST(AsyncMap, NeverExceedsItsRate) {
  std::vector<SteadyClock::time_point> starts;
  Pipeline p;
  const auto call = [&starts](const Number& number, const Done& done) {
    starts.push_back(SteadyClock::now());
    done(number);
  };
  const SteadyClock::time_point before = SteadyClock::now();
  EXPECT_EQ(run_sorted(p, p | Create(numbers_below(101)) | AsyncMap(call).with_rate(500)).size(), 101U);
  EXPECT_GE(starts.back() - before, 190ms);
}

TEST(AsyncMap, ResultsKeepTheirTimesAndAreNeverLate) {
  const EventScript script(0, 1, false);
  Pipeline p;
  const auto [on_time, late] = script.read(p) | SplitLate().by_timestamp();
  const auto offsets = on_time | AsyncMap([](const KeyedEvent& event) { return event.value.time; }) |
                       Map([](Number time, Timestamp stamp) { return time - milliseconds_of(stamp); });
  EXPECT_EQ(run_on_time(p, offsets), std::vector<Number>(script.on_time().size()));
}

using AsyncResume = Operator;

TEST_F(AsyncResume, AStopDoesNotWaitForCallsAndTheNextRunMakesThemAgain) {
  std::vector<Number> results;
  std::atomic<int> seen = 0;
  const auto start = [&](Pipeline& p, HeldCalls& service) {
    p | GenerateSequence::from(0).to(40).with_rate(1000, 1ms) | AsyncMap(service.function()).with_limit(8) |
        Callback([&](Number number) {
          results.push_back(number);
          ++seen;
        });
    return p.run();
  };
  HeldCalls before;
  Pipeline first(options_from({}));
  const PipelineResult stopped = start(first, before);
  for (const Number number : {0, 1, 2, 5}) before.answer(number);
  eventually([&] { return seen == 3; });
  stopped.stop();
  EXPECT_EQ(stopped.wait_until_finish(), JobState::kStopped);

  HeldCalls after;
  Pipeline second(options_from({}));
  const PipelineResult resumed = start(second, after);
  for (Number number = 3; number < 40; ++number) after.answer(number);
  resumed.wait_until_finish();
  EXPECT_EQ(results, numbers_below(40));
}

TEST(LookupJoin, TheCacheSparesAllButOneCallForAKeyUntilItIsPushedOutOrOld) {
  const auto calls_for = [](const std::vector<Number>& keys, std::size_t size, Duration keep_for) {
    std::atomic<int> calls = 0;
    const auto look_up = [&calls](const Number& key) {
      ++calls;
      return key == 0 ? std::nullopt : std::optional(std::to_string(key));
    };
    TestStream<KV<Number, Number>> stream;
    for (const Number key : keys) stream.add_elements({{key, 1}, {key, 2}}, at(0));
    using Joined = KV<Number, std::pair<Number, std::optional<std::string>>>;
    Pipeline p;
    const auto wrong = p | stream | LookupJoin(look_up).with_cache(size, keep_for) | Map([](const Joined& each) {
                         return static_cast<int>(each.value.second.value_or("0") != std::to_string(each.key));
                       });
    EXPECT_EQ(run_on_time(p, wrong), std::vector<int>(2 * keys.size()));
    return calls.load();
  };
  EXPECT_EQ(calls_for({0, 1, 0, 1, 0}, 2, 1h), 2);
  EXPECT_EQ(calls_for({0, 1, 0, 2, 0, 1}, 2, 1h), 4);
  EXPECT_EQ(calls_for({1, 1}, 2, 0s), 4);
}

}  // namespace
}  // namespace millrace::test

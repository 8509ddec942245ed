#include <csignal>
#include <future>

#include "support/pipelines.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::IsSupersetOf;

const auto kDouble = [](int x) { return 2 * x; };

struct Quadruple {
  static PCollection<int> expand(const PCollection<int>& input) { return input | Map(kDouble) | Map(kDouble); }
};

struct Digits {
  static PCollection<int> expand(Pipeline& p) { return (p | Create({1, 2})).apply("Inner", Quadruple{}); }
};

Strings step_names(const Pipeline& p) {
  Strings names;
  for (const graph::Step& step : builder_of(p).graph().steps) names.push_back(step.name);
  return names;
}

PCollection<Number> endless(Pipeline& p, std::atomic<bool>& started) {
  return p | GenerateSequence(0, INT64_MAX) | Map([&started](Number x) {
           started = true;
           started.notify_all();
           return x;
         });
}

TEST(Pipeline, NamesStepsByTheirCompositesAndCountsOnlyDefaultNames) {
  Pipeline p;
  const auto digits = p | Digits{};
  const auto larger = digits | named("Outer", Quadruple{});
  EXPECT_THAT(step_names(p), IsSupersetOf({"Digits/Inner/Map", "Digits/Inner/Map#2", "Outer/Map", "Outer/Map#2"}));
  EXPECT_THAT(run_sorted(p, PCollectionList(digits, larger) | Flatten()), ElementsAre(4, 8, 16, 32));
}

TEST(Pipeline, RefusesAChosenNameTwiceWithBothLines) {
  Pipeline p;
  const auto first = (p | Create({1})).apply("Twice", Map(kDouble));
  const std::string first_line = "pipeline_test.cpp:" + std::to_string(__LINE__ - 1);
  const auto again = [&] { first.apply("Twice", Map(kDouble)); };
  const int again_line = __LINE__ - 1;
  EXPECT_THAT(message_of(again), Mentions("\"Twice\"", first_line, "pipeline_test.cpp:" + std::to_string(again_line)));
}

TEST(Pipeline, RefusesInputsOfAnotherPipeline) {
  Pipeline p;
  Pipeline other;
  const auto ours = p | Create({1});
  const auto theirs = other | Create({1});
  EXPECT_THAT(message_of([&] { PCollectionList(ours, theirs) | Flatten(); }), Mentions("Flatten", "another pipeline"));
  EXPECT_THAT(message_of([&] { ours | Map(std::plus()).with_side_inputs(theirs | AsSingleton()); }),
              Mentions("another pipeline"));
}

TEST(Pipeline, RunsOnceAndTakesNoStepAfterwards) {
  Pipeline p;
  const auto numbers = p | Create({1});
  p.run().wait_until_finish();
  EXPECT_THAT(message_of([&] { p.run(); }), Mentions("already been run"));
  EXPECT_THAT(message_of([&] { numbers | Map(kDouble); }), Mentions("Map", "would never run"));
}

TEST(Pipeline, WithNoStepsIsDone) { EXPECT_EQ(Pipeline().run().wait_until_finish(), JobState::kDone); }

TEST(Pipeline, ReturnsFromRunAtOnceAndCanBeCancelled) {
  std::atomic<bool> started = false;
  Pipeline p;
  const auto total = endless(p, started) | Count::globally() | Collect();
  const PipelineResult result = p.run();
  started.wait(false);
  EXPECT_EQ(result.wait_until_finish(1ms), JobState::kRunning);
  result.cancel();
  EXPECT_EQ(result.wait_until_finish(kPatience), JobState::kCancelled);
  EXPECT_THAT(message_of([&] { result.get(total); }), Mentions("cancelled"));
}

TEST(Pipeline, StopsAndJoinsWhenDestroyed) {
  const CapturedLog log;
  std::atomic<bool> started = false;
  const PipelineResult result = [&] {
    Pipeline p;
    endless(p, started);
    PipelineResult running = p.run();
    started.wait(false);
    return running;
  }();
  EXPECT_EQ(result.state(), JobState::kCancelled);
  EXPECT_THAT(log.text(), Mentions("a running pipeline was destroyed"));
}

TEST(Pipeline, RunsBesideOthersAndLeavesSignalsAlone) {
  Rendezvous both(2);
  const Counter seen("test", "seen");
  const auto count_to = [&](Number end) {
    Pipeline p({.workers = 1});
    p | GenerateSequence(0, end) | ParDo([&](Number) {
      both.arrive();
      struct sigaction action{};
      ::sigaction(SIGTERM, nullptr, &action);
      if (action.sa_handler == SIG_DFL) seen.inc();
    });
    const PipelineResult result = p.run();
    result.wait_until_finish();
    return result.metrics().counter("test", "seen");
  };
  auto other = std::async(std::launch::async, count_to, 7);
  EXPECT_EQ(count_to(5), 5);
  EXPECT_EQ(other.get(), 7);
}

TEST(Metrics, AddUpOverWorkersAndAreKeptByStep) {
  const Counter counter("test", "numbers");
  const Distribution sizes("test", "sizes");
  const Gauge gauge("test", "last");
  Pipeline p({.workers = 4});
  const auto numbers = p | GenerateSequence(1, 100001);
  numbers.apply("Up", ParDo([&](Number x) {
                  counter.inc(2);
                  sizes.update(x);
                }));
  numbers.apply("Down", ParDo([&](Number) { counter.dec(); }));
  numbers | Max::globally() | ParDo([&](Number most) {
    gauge.set(1);
    gauge.set(most);
  });
  const PipelineResult result = p.run();
  counter.inc(1000);  // Outside any step.
  while (result.state() == JobState::kRunning) EXPECT_LE(result.metrics().distribution("test", "sizes").count, 100000);

  const MetricResults metrics = result.metrics();
  EXPECT_EQ(metrics.counter("test", "numbers"), 100000);
  ASSERT_EQ(metrics.counters.size(), 2);
  EXPECT_EQ(std::pair(metrics.counters[1].step, metrics.counters[1].value),
            std::pair(std::string("Down"), Number{-100000}));
  EXPECT_EQ(metrics.distribution("test", "sizes"), (DistributionResult{100000, 5000050000, 1, 100000}));
  EXPECT_EQ(metrics.gauge("test", "last"), 100000);
  EXPECT_EQ(metrics.gauge("test", "never set"), std::nullopt);
}

}  // namespace
}  // namespace millrace::test

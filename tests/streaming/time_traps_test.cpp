#include "support/pipelines.h"

// Transforms that hold elements back keep their event times apart.
namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;

PCollection<Number> kept_times(const PCollection<std::string>& input) {
  return input | Deduplicate::values(1min, TimeDomain::kEventTime) |
         Map([](const std::string&, Timestamp time) { return milliseconds_of(time) / 1000; });
}

TEST(DeduplicateInEventTime, GoesByTimestampsWhenTheWatermarkJumps) {
  TestPipeline p;
  TestStream<std::string> stream;
  for (const Number second : {0, 86'400, 60, 86'430, 61, 500, 470, 86'461})
    stream.add_elements({"a"}, at(second * 1000));
  PAssert::that(kept_times(p | stream)).contains_in_any_order({0, 61, 500, 86'400, 86'461});
  p.run();
}

TEST(DeduplicateInEventTime, RemembersALaterElementOnceAnEarlierIsForgotten) {
  TestPipeline p;
  const auto stream = TestStream<std::string>()
                          .add_elements({"a"}, at(0))
                          .add_elements({"a"}, at(0) + 10min)
                          .advance_watermark_to(at(0) + 5min)
                          .add_elements({"a"}, at(0) + 11min);
  PAssert::that(kept_times(p | stream)).contains_in_any_order({0, 600});
  p.run();
}

/// A number for each second of an hour, with that timestamp.
PCollection<Number> an_hour(Pipeline& p) {
  return p | GenerateSequence(0, 3600) | WithTimestamps([](Number second) { return at(second * 1000); });
}

template <class Windows>
PCollection<bool> are_in_their_windows(const PCollection<std::vector<Number>>& batches, const Windows& windows) {
  return batches | FlatMap([](std::vector<Number> batch) { return batch; }) | WindowInto(windows) |
         Map([](Number second, const Window& window) {
           return window.start <= at(second * 1000) && at(second * 1000) < window.end;
         });
}

PCollection<std::vector<Number>> by_parity(const PCollection<Number>& numbers, std::optional<Duration> wait = {}) {
  return numbers | WithKeys([](Number x) { return x % 2; }) | GroupIntoBatches(1000, wait) | Values();
}

template <class Windows>
void expect_right_windows(const Windows& windows, std::size_t count) {
  TestPipeline p;
  const auto numbers = an_hour(p);
  PAssert::that(are_in_their_windows(numbers | BatchElements(1000), windows))
      .contains_in_any_order(std::vector(count, true));
  PAssert::that(are_in_their_windows(by_parity(numbers), windows)).contains_in_any_order(std::vector(count, true));
  p.run();
}

TEST(Batches, LeaveTheirElementsInTheRightLaterWindows) {
  expect_right_windows(FixedWindows(1min), 3600);
  expect_right_windows(FixedWindows(1min, 20s), 3600);
  expect_right_windows(SlidingWindows(2min, 1min), 7200);
  expect_right_windows(Sessions(10s), 3600);
}

TEST(Batches, AreAsLargeAsLaterStepsAllow) {
  Pipeline p({.workers = 1});
  const auto size = Map([](const std::vector<Number>& batch) { return batch.size(); });
  const auto numbers = an_hour(p);
  const auto by_minute = by_parity(numbers) | size | WindowInto(FixedWindows(1min)) | Collect();
  const auto restamped = by_parity(numbers) | size | WithTimestamps([](std::size_t) { return kEndOfGlobalWindow; }) |
                         WindowInto(FixedWindows(1min)) | Collect();
  const auto largest =
      numbers | BatchElements(50) | size | WindowInto(FixedWindows(1min)) | Max::globally() | Collect();
  const PipelineResult result = p.run();
  EXPECT_EQ(result.get(by_minute), std::vector<std::size_t>(120, 30));
  EXPECT_THAT(sorted(result.get(restamped)), ElementsAre(800, 800, 1000, 1000));
  EXPECT_EQ(std::ranges::max(result.get(largest)), 50);
}

TEST(Batches, DoNotHideWhichElementIsLatest) {
  TestPipeline p;
  const auto unbatch = FlatMap([](std::vector<Number> batch) { return batch; });
  PAssert::that(an_hour(p) | BatchElements(1000) | unbatch | Latest::globally()).is_singleton(3599);
  p.run();
}

TEST(GroupIntoBatches, InAStreamEmitsBeforeALaterWindowCloses) {
  TestPipeline p;
  const auto stream = TestStream<Number>()
                          .add_elements({0, 2}, at(0))
                          .add_elements({60}, at(60'000))
                          .advance_processing_time(1min)
                          .add_elements({4}, at(4'000))
                          .advance_watermark_to(at(0) + 1h)
                          .add_elements({3600}, at(0) + 1h);
  const auto sizes = by_parity(p | stream, 1min) | Map([](const std::vector<Number>& batch) { return batch.size(); });
  const auto counts = sizes | WindowInto(FixedWindows(1min)) | Sum::globally().without_defaults();
  PAssert::that(counts).in_window(window_from(0, 60'000)).is_singleton(3);
  PAssert::that(counts).contains_in_any_order({3, 1, 1});
  p.run();
}

}  // namespace
}  // namespace millrace::test

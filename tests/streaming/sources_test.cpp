#include <future>

#include "support/files.h"
#include "support/inbox.h"
#include "support/pipelines.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;

TEST(Channel, FiresWindowsAsItsWatermarkMovesAndEndsWhenClosed) {
  const Channel<int> channel(2);
  Inbox<int> sums;
  Pipeline p;
  p | channel.read() | WindowInto(FixedWindows(10ms)) | Sum::globally().without_defaults() | sums.sink();
  EXPECT_TRUE(channel.try_push(1, at(0)) && channel.try_push(2, at(12)));
  EXPECT_FALSE(channel.try_push(100, at(0)));
  const PipelineResult result = p.run();
  const auto push_many = [&channel] {
    for (int i = 0; i < 500; ++i) channel.push(1, at(5));
  };
  auto other = std::async(std::launch::async, push_many);
  push_many();
  other.get();
  channel.advance_watermark(at(10));
  EXPECT_THAT(sums.await(1), ElementsAre(1001));
  channel.close();
  EXPECT_EQ(result.wait_until_finish(kPatience), JobState::kDone);
  EXPECT_THAT(sums.await(2), ElementsAre(2, 1001));
}

TEST(Channel, LosesNothingToADrainAndThenRefusesMore) {
  const Channel<int> channel(16);
  Pipeline p;
  const auto counts =
      p | channel.read() | WindowInto(FixedWindows(1h)) | Count::globally().without_defaults() | Collect();
  const PipelineResult result = p.run();
  Number accepted = 0;
  while (channel.push(1, at(0))) {
    if (++accepted == 1000) result.drain();
  }
  EXPECT_EQ(result.wait_until_finish(kPatience), JobState::kDrained);
  EXPECT_THAT(result.get(counts), ElementsAre(accepted));
}

TEST(Channel, ReleasesItsWritersIfTheJobFails) {
  const Channel<int> channel(1);
  Pipeline p;
  p | channel.read() | ParDo([](int) { throw std::runtime_error("refused"); });
  const PipelineResult result = p.run();
  eventually([&channel] { return !channel.push(1); });
  EXPECT_THAT(message_of([&] { result.wait_until_finish(); }), Mentions("refused"));
}

/// Each element is a shard, whose record `i` has the time `i`.
struct ReadShards {
  static OffsetRange initial_restriction(int) { return {0, INT64_MAX}; }

  Continuation process(int shard, OffsetTracker& tracker, MonotonicWatermark& watermark, BundleFinalizer& finalizer,
                       Output<int>& out) const {
    watermark.set_lag(1ms);
    for (Number i = tracker.restriction().begin; i < available->at(static_cast<std::size_t>(shard)); ++i) {
      if (!tracker.try_claim(i)) return Continuation::done();
      out.emit_at(at(i), shard);
      finalizer.after_commit([count = acknowledged] { ++*count; });
    }
    return Continuation::resume_after(1h).or_when(more);
  }

  std::array<std::atomic<Number>, 3>* available;
  std::atomic<Number>* acknowledged;
  Signal more;
};

TEST(UnboundedSource, HasTheWatermarkOfItsSlowestRestrictionAndWakesOnASignal) {
  std::array<std::atomic<Number>, 3> available{100, 100, 15};
  std::atomic<Number> acknowledged = 0;
  const Signal more;
  Inbox<Number> counts;
  Pipeline p({.workers = 1});
  p | Create({0, 1, 2}) | ParDo(ReadShards{&available, &acknowledged, more}) | WindowInto(FixedWindows(10ms)) |
      Count::globally().without_defaults() | counts.sink();
  const PipelineResult result = p.run();
  eventually([&] { return acknowledged == 215; });
  EXPECT_THAT(counts.await(1), ElementsAre(30));
  available[2] = 32;
  more.notify();
  EXPECT_THAT(counts.await(3), ElementsAre(30, 30, 30));
  result.cancel();
}

TEST(UnboundedSource, TakesTurnsWithOthersThatNeverRest) {
  Inbox<Number> firsts;
  Pipeline p({.workers = 1});
  for (const Number begin : {Number{0}, Number{1} << 50}) {
    p | GenerateSequence::from(begin) | Filter([begin](Number x) { return x == begin + 50000; }) | firsts.sink();
  }
  const PipelineResult result = p.run();
  EXPECT_EQ(firsts.await(2).size(), 2);
  result.drain();
  EXPECT_EQ(result.wait_until_finish(kPatience), JobState::kDrained);
}

TEST(UnboundedSource, IsSlowedByASlowSink) {
  std::atomic<Number> read = 0;
  std::atomic<Number> written = 0;
  Pipeline p({.workers = 3});
  p | GenerateSequence::from(0) | Map([&read](Number x) {
    ++read;
    return x;
  }) | Reshuffle() |
      ParDo([&written](Number) {
        std::this_thread::sleep_for(200us);
        ++written;
      });
  const PipelineResult result = p.run();
  eventually([&written] { return written > 5000; });
  result.cancel();
  EXPECT_LT(read - written, 10000);
}

TEST(GenerateSequence, AsAStreamKeepsToItsRateAndTimestamps) {
  const auto start = std::chrono::steady_clock::now();
  TestPipeline p;
  const auto numbers =
      p | GenerateSequence::from(5).to(16).with_rate(1, 10ms).with_timestamps([](Number x) { return at(2 * x); });
  PAssert::that(numbers | WindowInto(FixedWindows(20ms)) | Sum::globally().without_defaults())
      .contains_in_any_order({35, 75});
  p.run();
  EXPECT_GE(std::chrono::steady_clock::now() - start, 95ms);
}

TEST(PeriodicImpulse, TicksWhenTheClockGetsThere) {
  const Timestamp first = wall_time() - 30ms;
  TestPipeline p;
  const auto ticks =
      p | PeriodicImpulse(20ms).starting_at(first).until(first + 80ms) | Map([first](Timestamp tick, Timestamp time) {
        return tick == time && wall_time() >= tick ? (tick - first).count() : -1;
      });
  PAssert::that(ticks).contains_in_any_order({0, 20, 40, 60});
  p.run();
}

TEST(WatchedFiles, AreReadOnceAsTheyAppearAndGrow) {
  const Scratch folder;
  Inbox<std::string> lines;
  Pipeline p;
  p |
      TextIO::read(folder.path("*.log*"))
          .skip_header_lines(1)
          .watch_for_new_files({.interval = 5ms, .idle_after = 50ms}) |
      lines.sink();
  const PipelineResult result = p.run();
  folder.shell("printf 'head\\na\\nb\\n' > new && mv new 1.log");
  EXPECT_THAT(lines.await(2), ElementsAre("a", "b"));
  folder.shell(
      "echo c >> 1.log; printf 'head\\nd' | gzip > new && mv new 0.log.gz; printf 'head\\ne' > new && mv new 2.log");
  lines.await(5);
  result.drain();
  result.wait_until_finish();
  EXPECT_THAT(lines.await(5), ElementsAre("a", "b", "c", "d", "e"));
}

TEST(Retries, TryAgainWithoutTheFailedAttemptsOutput) {
  struct Flaky {
    void process(int failures, Output<int>& out) const {
      out.emit(failures);
      if (tries->at(static_cast<std::size_t>(failures))++ < failures) throw std::runtime_error("busy");
    }
    std::array<std::atomic<int>, 4>* tries;
  };
  std::array<std::atomic<int>, 4> tries{};
  const RetryPolicy policy{.attempts = 3, .first_delay = 1ms};
  TestPipeline p;
  const auto [done, failures] = p | Create({0, 2, 3}) | ParDo(Flaky{&tries}).with_retries(policy).with_failures();
  PAssert::that(done).contains_in_any_order({0, 2});
  PAssert::that(failures).is_singleton({3, "ParDo", "busy (after 3 attempts)"});
  p.run();

  tries[3] = 0;
  Pipeline failing;
  failing | Create({3}) | ParDo(Flaky{&tries}).with_retries(policy);
  EXPECT_THAT(failure_of(failing), Mentions("busy (after 3 attempts)", "element: 3"));
}

TEST(WindowedWrite, MakesAFileForEachWindowAndPane) {
  const Scratch folder;
  TestPipeline p;
  const auto stream = TestStream<std::string>()
                          .add_elements({"a"}, at(1))
                          .add_elements({"b"}, at(2))
                          .add_elements({"c"}, at(1500))
                          .advance_watermark_to(at(1000))
                          .add_elements({"late"}, at(3));
  const auto lines = p | stream | WindowInto(FixedWindows(1s)).with_allowed_lateness(1s).accumulating();
  lines | TextIO::write(folder.path("out")).with_suffix(".txt");
  p.run();
  const std::string first = "out-1970-01-01T00:00:00.000Z-1970-01-01T00:00:01.000Z";
  EXPECT_THAT(folder.names(), ElementsAre(first + "-pane-0-00000-of-00001.txt", first + "-pane-1-00000-of-00001.txt",
                                          "out-1970-01-01T00:00:01.000Z-1970-01-01T00:00:02.000Z-00000-of-00001.txt"));
  EXPECT_EQ(folder.read(folder.names()[0]), "a\nb\n");
  EXPECT_EQ(folder.read(folder.names()[1]), "late\n");
}

TEST(WindowedWrite, OfBoundedLinesReplacesAnEarlierRunsWindows) {
  const Scratch folder;
  folder.write("out-notes-00000-of-00001", "mine");
  for (const Number size : {10, 100}) {
    Pipeline p;
    p | GenerateSequence(0, 100) | WithTimestamps(at) | WindowInto(FixedWindows(Duration(size))) |
        Map([](Number x) { return std::to_string(x); }) | TextIO::write(folder.path("out"));
    p.run().wait_until_finish();
  }
  EXPECT_THAT(folder.names(), ElementsAre("out-1970-01-01T00:00:00.000Z-1970-01-01T00:00:00.100Z-00000-of-00001",
                                          "out-notes-00000-of-00001"));
}

}  // namespace
}  // namespace millrace::test

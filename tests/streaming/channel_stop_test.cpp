#include "support/files.h"
#include "support/pipelines.h"

// A stop loses nothing that a channel accepted.
namespace millrace::test {
namespace {

using namespace std::chrono_literals;

auto add_to(std::atomic<Number>& total) {
  return Callback([&total](Number value) { total += value; });
}

TEST(StoppedChannel, WithNoCheckpointsClosesItsWindows) {
  const Channel<Number> channel(8);
  std::atomic<Number> total = 0;
  Pipeline p;
  const auto ticks = p | GenerateSequence::from(0).with_rate(1, 10ms) | Map([](Number) { return Number{0}; });
  PCollectionList(p | channel.read(), ticks) | Flatten() | WindowInto(FixedWindows(1h)) |
      Sum::globally().without_defaults() | add_to(total);
  const PipelineResult result = p.run();
  std::atomic<Number> accepted = 0;
  std::jthread pusher([&] {
    while (channel.push(1)) ++accepted;
  });
  eventually([&] { return accepted > 100; });
  result.stop();
  result.stop();
  EXPECT_EQ(result.wait_until_finish(kPatience), JobState::kDrained);
  pusher.join();
  EXPECT_EQ(total, accepted);
}

TEST(StoppedChannel, DeliversInOrderWhatItsReaderHadNoTimeFor) {
  const Channel<Number> channel(3'000);
  std::atomic<Number> next = 0;
  Pipeline p;
  p | channel.read() | Callback([&next](Number value) {
    // A few hundred of these use up a turn.
    std::this_thread::sleep_for(50us);
    if (value == next) ++next;
  });
  std::atomic<Number> accepted = 0;
  std::jthread pusher([&] {
    while (channel.push(accepted)) ++accepted;
  });
  const PipelineResult result = p.run();
  eventually([&] { return next > 5'000; });
  result.stop();
  EXPECT_EQ(result.wait_until_finish(kPatience), JobState::kDrained);
  pusher.join();
  EXPECT_EQ(next, accepted);
}

TEST(StoppedChannel, DeliversItsElementsToADStreamsOutputs) {
  const Channel<Number> channel;
  Number total = 0;
  Number latest_sum = 0;
  StreamingContext ssc({}, 50ms);
  const auto numbers = ssc.from_pcollection(ssc.pipeline() | channel.read());
  numbers.foreach_rdd([&](const Rdd<Number>& rdd) { rdd.foreach ([&](Number value) { total += value; }); });
  const auto add = [](const std::vector<Number>& values, std::optional<Number> sum) {
    return std::optional(sum.value_or(0) + std::ssize(values));
  };
  numbers.map([](Number value) { return KV<int, Number>{0, value}; })
      .update_state_by_key(add)
      .foreach_rdd([&](const auto& rdd) { rdd.foreach ([&](const auto& sum) { latest_sum = sum.value; }); });
  ssc.start();
  for (int i = 0; i < 1000; ++i) ASSERT_TRUE(channel.push(1));
  ssc.stop();
  EXPECT_EQ(total, 1000);
  EXPECT_EQ(latest_sum, 1000);
}

TEST(StoppedChannel, ThatWaitsForASideInputKeepsItsElementsInTheCheckpoint) {
  const Scratch checkpoints;
  std::atomic<Number> total = 0;
  for (const bool stops : {true, false}) {
    const Channel<Number> channel;
    Pipeline p({.checkpoint_dir = checkpoints.root()});
    const auto count = p | GenerateSequence(0, 300'000) | Count::globally() | AsSingleton();
    p | channel.read() | Map([](Number value, Number) { return value; }).with_side_inputs(count) | add_to(total);
    channel.push(1);
    if (!stops) channel.close();
    const PipelineResult result = p.run();
    if (stops) result.stop();
    result.wait_until_finish();
  }
  EXPECT_EQ(total, 2);
}

TEST(StoppedChannel, ThatWasJustClosedIsReadAgainByTheNextRun) {
  const Scratch checkpoints;
  std::atomic<Number> total = 0;
  for (const bool stops : {true, false}) {
    const Channel<Number> channel;
    std::optional<PipelineResult> result;
    std::atomic<bool> has_started = false;
    Pipeline p({.workers = 1, .checkpoint_dir = checkpoints.root(), .tuning = {.batch_size = 1}});
    // Both come during one of the channel's turns, so that its next is the last.
    const auto shut_down = [&](Number value) {
      has_started.wait(false);
      if (stops) result->stop();
      channel.close();
      return value;
    };
    const auto numbers = p | channel.read() | Map(shut_down) | WindowInto(FixedWindows(1h));
    numbers | Sum::globally().without_defaults() | add_to(total);
    channel.push(1, at(0));
    result = p.run();
    has_started = true;
    has_started.notify_all();
    result->wait_until_finish();
  }
  EXPECT_EQ(total, 2);
}

}  // namespace
}  // namespace millrace::test

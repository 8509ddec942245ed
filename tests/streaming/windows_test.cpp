#include "support/panes.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using Pair = KV<std::string, int>;

TEST(StreamingWindows, GiveEarlyOnTimeAndLatePanesThatPassALaterGrouping) {
  TestPipeline p;
  const auto stream = TestStream<Pair>()
                          .add_elements({{"a", 1}, {"a", 2}}, at(3))
                          .advance_processing_time(1min)
                          .add_elements({{"a", 4}}, at(5))
                          .advance_watermark_to(at(10))
                          .add_elements({{"a", 8}, {"a", 16}}, at(1))
                          .advance_watermark_to(at(15))
                          .add_elements({{"a", 32}}, at(2));
  const auto trigger = AfterWatermark().with_early_firings(AfterProcessingTime(1min)).with_late_firings(AfterCount(1));
  const auto [kept, late] = p | stream |
                            WindowInto(FixedWindows(10ms)).triggering(trigger).with_allowed_lateness(5ms).discarding() |
                            SplitLate();
  const auto sums = kept | Sum::per_key() | Values();
  const auto that = PAssert::that(sums);
  that.in_early_panes(window_from(0, 10)).is_singleton(3);
  that.in_on_time_pane(window_from(0, 10)).is_singleton(4);
  that.in_pane(window_from(0, 10), 2).is_singleton(24);
  that.in_window(window_from(10, 20)).is_empty();
  PAssert::that(sums | Sum::globally().without_defaults()).in_late_panes(window_from(0, 10)).is_singleton(24);
  PAssert::that(late | Reify::timestamps()).is_singleton({{"a", 32}, at(2)});
  EXPECT_EQ(p.run().metrics().counter("millrace", "dropped_late_elements"), 0);
}

TEST(StreamingWindows, CountAndLogWhatTheyDrop) {
  const CapturedLog log;
  TestPipeline p;
  const auto stream =
      TestStream<int>().add_elements({1}, at(9)).advance_watermark_to(at(10)).add_elements({2, 2, 2}, at(9));
  PAssert::that(p | stream | WindowInto(FixedWindows(10ms)) | named("Tally", Count::per_element()))
      .in_final_pane(window_from(0, 10))
      .is_singleton({1, 1});
  EXPECT_EQ(p.run().metrics().counter("millrace", "dropped_late_elements"), 3);
  EXPECT_THAT(log.text(), Mentions("Tally", "late", "SplitLate"));
}

TEST(StreamingWindows, AlignProcessingTimeFirings) {
  TestPipeline p;
  const auto stream = TestStream<int>()
                          .advance_processing_time(50s)
                          .add_elements({1})
                          .advance_processing_time(9s)
                          .add_elements({2})
                          .advance_processing_time(1s)
                          .add_elements({4});
  const auto every_minute = WindowInto().triggering(Repeatedly(AfterProcessingTime().aligned_to(1min))).accumulating();
  PAssert::that(p | stream | every_minute | Sum::globally()).in_early_panes({}).contains_in_any_order({3, 7});
  p.run();
}

TEST(StreamingWindows, MakeASessionOnTimeAgainWhenALateElementExtendsIt) {
  TestPipeline p;
  const auto stream = TestStream<int>()
                          .add_elements({1}, at(0))
                          .advance_watermark_to(at(12))
                          .add_elements({2}, at(0))
                          .add_elements({4}, at(8));
  const auto sessions = WindowInto(Sessions(10ms))
                            .triggering(AfterWatermark().with_late_firings(AfterCount(1)))
                            .with_allowed_lateness(1s)
                            .accumulating();
  const auto that = PAssert::that(p | stream | sessions | Sum::globally().without_defaults());
  that.in_on_time_pane(window_from(0, 10)).is_singleton(1);
  that.in_late_panes(window_from(0, 10)).is_singleton(3);
  that.in_on_time_pane(window_from(0, 18)).is_singleton(7);
  that.contains_in_any_order({1, 3, 7});
  p.run();
}

/// An auction's window takes in the bids for it that start before it ends, without growing.
struct AuctionWindows {
  struct Event {
    int auction;
    Number length;  ///< 0 for a bid.
  };
  struct Tag {
    int auction;
    bool is_auction;
  };

  static std::string name() { return "auctions"; }
  static Window assign(const Event& event, Timestamp time) {
    return make_window(time, time + Duration(event.length == 0 ? 100 : event.length),
                       Tag{event.auction, event.length != 0});
  }

  static std::vector<WindowMerge> merge(const std::vector<Window>& windows) {
    std::vector<WindowMerge> merges;
    for (const Window& auction : windows) {
      if (!extra_of<Tag>(auction).is_auction) continue;
      WindowMerge& merge = merges.emplace_back(WindowMerge{{auction}, auction});
      std::ranges::copy_if(windows, std::back_inserter(merge.from), [&](const Window& bid) {
        return !extra_of<Tag>(bid).is_auction && extra_of<Tag>(bid).auction == extra_of<Tag>(auction).auction &&
               bid.start < auction.end;
      });
    }
    return merges;
  }
};

TEST(StreamingWindows, CanBeTheUsersOwnWithMergingAndExtraFields) {
  using Event = AuctionWindows::Event;
  for (const PipelineOptions& shape : engine_shapes()) {
    TestPipeline p(shape);
    const auto stream = TestStream<Event>()
                            .add_timestamped({{{1, 0}, at(3)}, {{1, 10}, at(5)}, {{2, 10}, at(5)}})
                            .add_timestamped({{{1, 0}, at(14)}, {{1, 0}, at(15)}});
    const auto counts =
        p | stream | WindowInto(AuctionWindows{}) | Count::globally().without_defaults() |
        Map([](Number count, const Window& window) {
          return std::tuple(extra_of<AuctionWindows::Tag>(window).auction, milliseconds_of(window.end), count);
        });
    PAssert::that(counts).contains_in_any_order({{1, 15, 3}, {2, 15, 1}, {1, 115, 1}});
    p.run();
  }
}

TEST(StreamingWindows, MergeSessionsOfBoundedInputThatSpills) {
  TestPipeline p(tiny_budget(2));
  const auto sizes =
      p | GenerateSequence(0, 6000) | WithTimestamps([](Number x) { return at((x / 300) + (x >= 3000 ? 100 : 0)); }) |
      WithKeys([](Number x) { return x % 300; }) | WindowInto(Sessions(2ms)) | Count::per_key() | Values();
  PAssert::that(sizes).contains_in_any_order(std::vector<Number>(600, 10));
  p.run();
}

TEST(StreamingWindows, AreRefusedIfTheyWouldLoseDataOrNeverEmit) {
  Pipeline p;
  const auto pairs = p | GenerateSequence::from(0) | WithKeys([](Number x) { return x; });
  const auto minutes = WindowInto(FixedWindows(1min));
  const auto refusal = [&](const auto& windows) {
    return message_of<PipelineError>([&] { pairs | windows | GroupByKey(); });
  };
  EXPECT_THAT(refusal(WindowInto()), Mentions("GroupByKey", "would never emit"));
  EXPECT_THAT(refusal(WindowInto().triggering(AfterWatermark()).discarding()), Mentions("would never emit"));
  EXPECT_THAT(refusal(minutes.triggering(AfterCount(5)).with_allowed_lateness(0s).discarding()),
              Mentions("AfterCount(5) can finish"));
  EXPECT_THAT(refusal(minutes.triggering(AfterWatermark()).with_allowed_lateness(1s).discarding()),
              Mentions("late firings"));
  EXPECT_THAT(refusal(minutes.triggering(Repeatedly(AfterCount(5))).with_allowed_lateness(0s)),
              Mentions("accumulating()"));
  EXPECT_THAT(refusal(minutes.triggering(Repeatedly(AfterCount(5))).discarding()), Mentions("with_allowed_lateness"));
  EXPECT_THAT(refusal(WindowInto(SlidingWindows(1s, 1min))), Mentions("would be lost"));
  EXPECT_THAT(message_of([&] { pairs | AsList(); }), Mentions("would never emit"));
  EXPECT_THAT(message_of([&] {
                pairs | Map([](const auto&, const auto& all) {
                          return all.size();
                        }).with_side_inputs(pairs | minutes | AsList());
              }),
              Mentions("the main input must be too"));
}

TEST(StreamingSideInputs, AreTheWindowThatHoldsTheEndOfTheMainOnesAndAreWaitedFor) {
  for (const PipelineOptions& shape : engine_shapes()) {
    TestPipeline p(shape);
    TestStream<Number> stream;
    for (Number x = 0; x < 60; ++x) stream.advance_watermark_to(at(x)).add_elements({x});
    const auto numbers = p | stream;
    const auto most = numbers | Filter([](Number x) { return x < 20 || x >= 40; }) | WindowInto(FixedWindows(20ms)) |
                      Max::globally() | AsSingleton().with_default(-1);
    const auto sums = numbers | WindowInto(FixedWindows(10ms)) |
                      Map([](Number, Number side) { return side; }).with_side_inputs(most) |
                      Sum::globally().without_defaults();
    PAssert::that(sums).contains_in_any_order({190, 190, -10, -10, 590, 590});
    p.run();
  }
}

TEST(StreamingSideInputs, AreRefreshedByEachPane) {
  TestPipeline p;
  const auto stream = TestStream<Pair>()
                          .add_elements({{"price", 1}})
                          .add_elements({{"rate", 10}})
                          .add_elements({{"price", 2}})
                          .add_elements({{"rate", 100}})
                          .add_elements({{"price", 3}});
  const auto parts = p | stream | Partition(2, [](const Pair& pair) { return pair.key == "rate"; });
  const auto rates = parts[1] | WindowInto().triggering(Repeatedly(AfterCount(1))).accumulating();
  const auto convert = [](const Pair& price, const MapView<std::string, int>& table, const Pair& latest) {
    return (price.value * table.at("rate")) + latest.value;
  };
  PAssert::that(parts[0] | Map(convert).with_side_inputs(rates | AsMap(), rates | AsSingleton()))
      .contains_in_any_order({20, 30, 400});
  p.run();
}

TEST(Latest, IsByTimestamp) {
  TestPipeline p;
  const auto pairs = p | Create<Pair>({{"a", 1}, {"a", 7}, {"b", 9}}) |
                     WithTimestamps([](const Pair& pair) { return at(-pair.value); });
  PAssert::that(pairs | Latest::per_key()).contains_in_any_order({{"a", 1}, {"b", 9}});
  PAssert::that(pairs | Latest::globally() | Reify::windows() |
                Map([](const auto& each) { return each.window.is_global() && each.value.value == 1; }))
      .is_singleton(true);
  p.run();
}

}  // namespace
}  // namespace millrace::test

#include <random>

#include "streaming/pane_model.h"

namespace millrace::test {
namespace {

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : random_(seed) {}
  Number roll(Number least, Number most) {
    return least + static_cast<Number>(random_() % static_cast<std::uint64_t>(most - least + 1));
  }

  Trigger once(int depth, bool may_end) {
    const Number choice = roll(0, depth == 0 ? 1 : 4);
    if (choice == 0) return AfterCount(roll(1, 4));
    if (choice == 1) return AfterProcessingTime(Duration(roll(1, 6)));
    const Trigger first = once(depth - 1, may_end);
    const Trigger second = choice == 4 && may_end ? AfterWatermark() : once(depth - 1, may_end);
    return choice == 2 ? AfterAll(first, second) : AfterFirst(first, second);
  }

  Trigger root(bool for_sessions) {
    const Trigger a = once(2, !for_sessions);
    const Trigger b = once(1, false);
    switch (roll(0, for_sessions ? 2 : 6)) {
      case 0:
        return DefaultTrigger();
      case 1:
        return Never();
      case 2:
        return Repeatedly(a);
      case 3:
        return AfterWatermark().with_early_firings(once(1, false)).with_late_firings(b);
      case 4:
        return AfterEach(a, b, Repeatedly(once(1, true)));
      case 5:
        return Repeatedly(Repeatedly(b).or_finally(a));
      default:
        return AfterEach(Repeatedly(b).or_finally(AfterWatermark()), Repeatedly(a));
    }
  }

 private:
  std::mt19937_64 random_;
};

struct Concatenate {
  static std::vector<Number> create_accumulator() { return {}; }
  static void add_input(std::vector<Number>& all, Number value) { all.push_back(value); }
  static void merge(std::vector<Number>& all, const std::vector<Number>& more) {
    all.insert(all.end(), more.begin(), more.end());
  }
  static std::vector<Number> extract_output(const std::vector<Number>& all) { return all; }
};

void check_case(std::uint64_t seed) {
  Dice dice(seed);
  const Number size = dice.roll(2, 12);
  const Number period = std::array{Number{0}, size, dice.roll(1, size)}.at(seed % 3);
  const Number lateness = dice.roll(0, 1) * dice.roll(1, 15);
  const ModelSettings settings{size,
                               period,
                               lateness,
                               dice.root(period == 0),
                               dice.roll(0, 1) == 1,
                               static_cast<TimestampCombiner>(dice.roll(0, 4) % 3)};
  const PipelineOptions shape = engine_shapes()[seed % engine_shapes().size()];
  SCOPED_TRACE(fmt::format("seed {}: size {}, period {}, lateness {}, {}, {}", seed, size, period, lateness,
                           settings.trigger.describe(), shape.job_name));

  PaneModel model(settings);
  TestStream<KV<int, Number>> stream;
  Number watermark = -10;
  for (Number event = 0; event < 60; ++event) {
    const Number kind = dice.roll(0, 9);
    if (kind == 0 || kind == 1) {
      model.advance_watermark(watermark += dice.roll(0, 9));
      stream.advance_watermark_to(at(watermark));
    } else if (kind == 2) {
      const Number by = dice.roll(1, 4);
      model.advance_clock(by);
      stream.advance_processing_time(Duration(by));
    } else {
      // One element for a key in each bundle, since how a bundle's elements are divided among panes is left open.
      std::vector<Timestamped<KV<int, Number>>> bundle;
      for (int key = static_cast<int>(dice.roll(0, 2)); key < 3; ++key) {
        bundle.push_back({{key, event}, at(watermark + dice.roll(-14, 20))});
        model.add(key, event, milliseconds_of(bundle.back().time));
      }
      stream.add_timestamped(bundle);
    }
  }
  model.advance_watermark(INT32_MAX);

  Pipeline p(shape);
  const auto pairs = p | stream;
  const auto panes = WindowInto()
                         .triggering(settings.trigger)
                         .with_allowed_lateness(Duration(lateness))
                         .with_timestamp_combiner(settings.combiner);
  const auto windowed = (period == 0 ? pairs | WindowInto(Sessions(Duration(size)))
                                     : pairs | WindowInto(SlidingWindows(Duration(size), Duration(period)))) |
                        (settings.accumulating ? panes.accumulating() : panes.discarding());
  const auto grouped = windowed | GroupByKey() | Map(see_pane<Iterable<Number>>) | Collect();
  const auto combined = windowed | Combine::per_key(Concatenate{}) | Map(see_pane<std::vector<Number>>) | Collect();
  const PipelineResult result = p.run();
  ASSERT_THAT(sorted(result.get(grouped)), ::testing::ContainerEq(sorted(model.panes)));
  ASSERT_THAT(sorted(result.get(combined)), ::testing::ContainerEq(sorted(model.panes)));
  ASSERT_EQ(result.metrics().counter("millrace", "dropped_late_elements"), 2 * model.dropped);
}

TEST(Triggers, FireAsAPlainModelDoesOnRandomEvents) {
  const CapturedLog quiet;
  for (std::uint64_t seed = 0; seed < random_cases(160) && !HasFailure(); ++seed) check_case(seed);
}

}  // namespace
}  // namespace millrace::test

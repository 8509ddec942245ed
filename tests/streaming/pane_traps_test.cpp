#include "support/pipelines.h"

// Transforms over windows that have several panes are right, or are refused with advice that works.
namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using Pair = KV<std::string, int>;

const auto kLateMinutes = WindowInto(FixedWindows(1min)).with_allowed_lateness(1h);

/// The first elements are on time, and each of the others is late.
TestStream<Pair> then_late(const std::vector<Pair>& on_time, const std::vector<Pair>& late) {
  TestStream<Pair> stream;
  stream.add_elements(on_time, at(0)).advance_watermark_to(at(0) + 2min);
  for (const Pair& pair : late) stream.add_elements({pair}, at(1));
  return stream;
}

TEST(Distinct, EmitsAValueOnceHoweverManyPanesItsWindowHas) {
  const auto early =
      kLateMinutes.triggering(AfterWatermark().with_early_firings(AfterCount(1)).with_late_firings(AfterCount(1)));
  for (const auto& windows : {kLateMinutes, kLateMinutes.accumulating(), early.discarding(), early.accumulating()}) {
    TestPipeline p;
    const auto keys = p | then_late({{"a", 1}, {"a", 2}}, {{"a", 3}, {"b", 4}, {"b", 5}}) | Keys() | windows;
    PAssert::that(keys | Distinct()).contains_in_any_order({"a", "b"});
    p.run();
  }
}

TEST(Distinct, InSessionsWithPanesIsRefused) {
  TestPipeline p;
  const auto keys = p | then_late({{"a", 1}}, {{"a", 2}}) | Keys();
  const auto sessions = WindowInto(Sessions(1min)).with_allowed_lateness(1h);
  EXPECT_THAT(message_of([&] { keys | sessions | Distinct(); }), Mentions("Distinct", "merge", "Never()"));
  PAssert::that(keys | sessions.triggering(Never()).discarding() | Distinct()).is_singleton("a");
  p.run();
}

/// Positive values are the left side, and negative ones the right.
template <class Windows>
auto two_sides(Pipeline& p, const TestStream<Pair>& stream, const Windows& windows) {
  const auto sides = p | stream | windows | Partition(2, [](const Pair& pair) { return pair.value < 0; });
  return std::tuple(sides[0], sides[1]);
}

std::string show_outer(const KV<std::string, std::pair<std::optional<int>, std::optional<int>>>& row) {
  return fmt::format("{} {} {}", row.key, row.value.first.value_or(0), row.value.second.value_or(0));
}

TEST(Join, PairsValuesOfDifferentPanesOnce) {
  for (const auto& windows : {kLateMinutes, kLateMinutes.discarding()}) {
    TestPipeline p;
    const auto sides =
        two_sides(p, then_late({{"a", 1}, {"b", 2}, {"b", -2}}, {{"a", -1}, {"b", 3}, {"c", -4}}), windows);
    const auto show = [](const auto& row) {
      return fmt::format("{} {} {}", row.key, row.value.first, row.value.second);
    };
    PAssert::that(sides | Join::inner() | Map(show)).contains_in_any_order({"a 1 -1", "b 2 -2", "b 3 -2"});
    PAssert::that(sides | Join::full_outer() | Map(show_outer))
        .contains_in_any_order({"a 1 0", "a 1 -1", "b 2 -2", "b 3 -2", "c 0 -4"});
    p.run();
  }
}

TEST(Join, InSessionsWithPanesMustAccumulate) {
  const auto sessions = WindowInto(Sessions(1min)).with_allowed_lateness(1h);
  const auto stream = then_late({{"a", 1}}, {{"a", -1}});
  Pipeline refused;
  EXPECT_THAT(message_of([&] { two_sides(refused, stream, sessions) | Join::inner(); }), Mentions(".accumulating()"));
  TestPipeline p;
  PAssert::that(two_sides(p, stream, sessions.accumulating()) | Join::inner()).is_singleton({"a", {1, -1}});
  p.run();
}

TEST(CoGroupByKey, WithLatenessNeedsAMode) {
  const auto stream = then_late({{"a", 1}}, {{"a", -1}});
  Pipeline refused;
  EXPECT_THAT(message_of([&] { two_sides(refused, stream, kLateMinutes) | CoGroupByKey(); }),
              Mentions("CoGroupByKey", ".accumulating()", ".discarding()"));
  TestPipeline p;
  const auto sizes = [](const auto& group) {
    return std::get<0>(group.value).size() + std::get<1>(group.value).size();
  };
  PAssert::that(two_sides(p, stream, kLateMinutes.accumulating()) | CoGroupByKey() | Map(sizes))
      .contains_in_any_order({1, 2});
  p.run();
}

/// The element with the key "?" comes last, and reads a view of what `prepare` makes of the others.
template <class Windows, class Prepare>
Strings table_seen(const std::vector<Pair>& late, const Windows& windows, const Prepare& prepare) {
  std::vector<Pair> all = late;
  all.push_back({"?", 0});
  Pipeline p;
  const auto parts =
      p | then_late({{"a", 5}}, all) | windows | Partition(2, [](const Pair& pair) { return pair.key == "?"; });
  const auto list = [](const Pair&, const MapView<std::string, int>& table, Output<std::string>& out) {
    for (const auto& [key, value] : table) out.emit(fmt::format("{}={}", key, value));
  };
  return run_sorted(p, parts[1] | FlatMap(list).with_side_inputs(prepare(parts[0]) | AsMap()));
}

TEST(View, WithLatenessKeepsItsEarlierKeys) {
  EXPECT_THAT(table_seen({{"b", 1}, {"b", 2}}, kLateMinutes, std::identity()), ElementsAre("a=5", "b=2"));
}

TEST(View, OfSumsWithLatenessNeedsAMode) {
  const auto sums = [](const PCollection<Pair>& pairs) { return pairs | Sum::per_key(); };
  const std::vector<Pair> late{{"a", 1}, {"b", 2}};
  EXPECT_THAT(message_of([&] { table_seen(late, kLateMinutes, sums); }),
              Mentions("AsMap", "\"Sum\"", ".accumulating()"));
  EXPECT_THAT(table_seen(late, kLateMinutes.accumulating(), sums), ElementsAre("a=6", "b=2"));
  EXPECT_THAT(table_seen(late, kLateMinutes.triggering(Never()).discarding(), sums), ElementsAre("a=6", "b=2"));
}

TEST(SecondGrouping, AfterAccumulatingPanesIsRefused) {
  Pipeline p;
  const auto sums =
      p | then_late({{"a", 5}}, {{"a", 1}}) | kLateMinutes.accumulating() | named("First", Sum::per_key());
  const auto expect_refusal = [](const auto& apply) {
    EXPECT_THAT(message_of(apply), Mentions("\"First\" accumulates", ".discarding()"));
  };
  expect_refusal([&] { sums | Sum::per_key(); });
  expect_refusal([&] { sums | Reshuffle() | WindowInto(FixedWindows(1h)).discarding() | Count::per_key(); });
  expect_refusal([&] { sums | WindowInto().discarding() | GroupByKey() | Count::per_key(); });
  expect_refusal([&] { sums | GroupByKey(); });
  expect_refusal([&] { sums | Latest::per_key(); });
  expect_refusal([&] { sums | AsList(); });
  expect_refusal([&] { std::tuple(sums, sums) | Join::inner(); });
}

TEST(SecondGrouping, IsRightOnceTheAdviceIsFollowed) {
  TestPipeline p;
  const auto pairs = p | then_late({{"a", 5}}, {{"a", 1}});
  const auto total = Sum::globally().without_defaults();
  PAssert::that(pairs | kLateMinutes.discarding() | Sum::per_key() | Values() | WindowInto().accumulating() | total)
      .contains_in_any_order({5, 6});
  PAssert::that(pairs | kLateMinutes.triggering(Never()).discarding() | Sum::per_key() | Values() | total)
      .is_singleton(6);
  const auto is_on_time = [](const Pair&, const Pane& pane) { return pane.timing == Pane::Timing::kOnTime; };
  PAssert::that(pairs | kLateMinutes.accumulating() | Sum::per_key() | Filter(is_on_time) | Values() | total)
      .is_singleton(5);
  p.run();
}

TEST(SecondGrouping, ThatPanesCannotMisleadIsAccepted) {
  TestPipeline p;
  const auto pairs = p | then_late({{"a", 5}}, {{"a", 1}});
  PAssert::that(pairs | kLateMinutes | Sum::per_key() | Sum::per_key() | Values()).contains_in_any_order({5, 1});
  PAssert::that(pairs | kLateMinutes.accumulating() | Count::per_key() | Values() | Max::globally())
      .contains_in_any_order({1, 2});
  PAssert::that(p | Create<Pair>({{"a", 5}}) | kLateMinutes.accumulating() | Sum::per_key() | Sum::per_key())
      .is_singleton({"a", 5});
  p.run();
}

TEST(SecondGrouping, ThatWouldTakeALatePartForTheWholeIsRefused) {
  Pipeline p;
  const auto counts = p | then_late({{"a", 5}}, {}) | kLateMinutes | Count::per_key();
  EXPECT_THAT(message_of([&] { counts | Values() | Max::globally(); }), Mentions("\"Count\"", "Never()"));
  EXPECT_THAT(message_of([&] { std::tuple(counts, counts) | Join::inner(); }), Mentions("\"Count\"", "Never()"));
}

}  // namespace
}  // namespace millrace::test

#include <map>

#include "support/pipelines.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

PCollection<KV<int, std::string>> names(Pipeline& p) {
  return p | Create<KV<int, std::string>>({{1, "a"}, {1, "b"}, {2, "c"}});
}
PCollection<KV<int, bool>> flags(Pipeline& p) { return p | Create<KV<int, bool>>({{1, true}, {1, false}, {3, true}}); }

TEST(GroupByKey, GathersEachKeysValues) {
  TestPipeline p;
  PAssert::that(flags(p) | GroupByKey()).contains_in_any_order({{1, {false, true}}, {3, {true}}});
  p.run();
}

TEST(CoGroupByKey, KeepsInputsApartEvenIfAlike) {
  TestPipeline p;
  const auto both = names(p);
  PAssert::that(std::tuple(both, flags(p), both) | CoGroupByKey())
      .contains_in_any_order(
          {{1, {{"a", "b"}, {true, false}, {"a", "b"}}}, {2, {{"c"}, {}, {"c"}}}, {3, {{}, {true}, {}}}});
  p.run();
}

TEST(Join, IsInnerOrOuter) {
  using Row = KV<int, std::pair<std::optional<std::string>, std::optional<bool>>>;
  TestPipeline p;
  const auto expect_rows = [inputs = std::tuple(names(p), flags(p))](const auto& join, std::vector<Row> rows) {
    for (const char* name : {"a", "b"}) rows.insert(rows.end(), {{1, {name, true}}, {1, {name, false}}});
    PAssert::that(inputs | join | Map([](const auto& row) { return Row{row.key, row.value}; }))
        .contains_in_any_order(rows);
  };
  const Row only_left{2, {"c", std::nullopt}};
  const Row only_right{3, {std::nullopt, true}};
  expect_rows(Join::inner(), {});
  expect_rows(Join::left_outer(), {only_left});
  expect_rows(Join::right_outer(), {only_right});
  expect_rows(Join::full_outer(), {only_left, only_right});
  p.run();
}

PCollection<Number> windowed_numbers(Pipeline& p, Number begin, Number end) {
  return p | GenerateSequence(begin, end) | WithTimestamps(at) | WindowInto(FixedWindows(10ms, 3ms));
}

TEST(Windows, DivideGroupsAndCombinesAsAMapDoes) {
  using Row = std::tuple<Number, Number, Number>;  // The window's start, the key and the sum.
  std::map<std::pair<Number, Number>, Number> sums;
  for (Number start = -1007; start < 1003; start += 10) {
    for (Number x = start; x < start + 10; ++x) sums[{start, x % 3}] += x;
  }
  std::vector<Row> expected;
  expected.reserve(sums.size());
  for (const auto& [place, sum] : sums) expected.emplace_back(place.first, place.second, sum);

  const auto to_row = Map([](const KV<Number, Number>& sum, Timestamp time, const Window& window, Pane pane) {
    EXPECT_EQ(time, window.end - 1ms);
    EXPECT_EQ(pane, (Pane{true, true, Pane::Timing::kOnTime, 0, 0}));
    return Row{window.start.time_since_epoch().count(), sum.key, sum.value};
  });
  for (const PipelineOptions& shape : engine_shapes()) {
    TestPipeline p(shape);
    const auto numbers = windowed_numbers(p, -1007, 1003);
    // Waiting for a side input of its own sends the stamps through a queue on disk.
    const auto side = numbers | WindowInto(GlobalWindows()) | Count::globally() | AsSingleton();
    const auto pairs = numbers | WithKeys([](Number x, Number) { return x % 3; }).with_side_inputs(side);
    PAssert::that(pairs | Sum::per_key() | to_row).contains_in_any_order(expected);
    PAssert::that(pairs | GroupByKey() | Combine::grouped_values(std::plus()) | to_row).contains_in_any_order(expected);
    p.run();
  }
}

TEST(Windows, AreNeverMixedInABatchOfElements) {
  TestPipeline p;
  const auto members = windowed_numbers(p, 0, 100) | BatchElements(4) |
                       FlatMap([](const std::vector<Number>& batch, const Window& window, Output<bool>& out) {
                         for (const Number x : batch) out.emit(window.start <= at(x) && at(x) < window.end);
                       });
  PAssert::that(members).contains_in_any_order(std::vector(100, true));
  p.run();
}

TEST(Windows, RefuseWhatWouldBeWrong) {
  Pipeline p;
  const auto windowed = windowed_numbers(p, 0, 1);
  EXPECT_THAT(message_of([&] { windowed | Count::globally(); }), Mentions("without_defaults"));
  EXPECT_THAT(message_of([&] { windowed | WindowInto(Sessions(1s)) | AsList(); }),
              Mentions("cannot serve as a side input"));
  EXPECT_THAT(message_of([&] { windowed | WindowInto(FixedWindows(0ms)); }), Mentions("must be positive"));
  EXPECT_THAT(message_of([&] { PCollectionList(windowed, p | GenerateSequence(0, 1)) | Flatten(); }),
              Mentions("fixed windows of 10 ms", "the global window"));
}

TEST(Windows, MustBeNamedForOutputAtTheEndOfABundle) {
  struct Late {
    static void process(Number) {}
    static void finish_bundle(Output<int>& out) { out.emit(1); }
  };
  Pipeline p;
  windowed_numbers(p, 0, 1) | ParDo(Late{});
  EXPECT_THAT(failure_of(p), Mentions("emit_in"));
}

TEST(Timestamps, CannotMoveBackwards) {
  Pipeline p;
  windowed_numbers(p, 5, 6) | WithTimestamps([](Number x) { return at(x - 1); });
  EXPECT_THAT(failure_of(p), Mentions("4 ms, cannot be earlier than its input's, 5 ms"));
}

}  // namespace
}  // namespace millrace::test

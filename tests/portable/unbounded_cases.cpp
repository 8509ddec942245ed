#include <algorithm>
#include <numeric>

#include "portable/model_cases.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

std::string describe_pane(const Pair& pair, const Pane& pane) {
  constexpr std::array kTimings{"early", "on time", "late", "unknown"};
  return fmt::format("{} {} {}", kTimings.at(static_cast<std::size_t>(pane.timing)), pane.index, pair.value);
}

void unbounded_source(const PBegin& p) {
  const auto numbers = p | GenerateSequence::from(0).to(300).with_rate(100, 300ms).with_timestamps(at);
  PAssert::that(numbers | WindowInto(FixedWindows(100ms)) | Sum::globally().without_defaults())
      .contains_in_any_order({4950, 14950, 24950});
}

void clock_triggers(const PBegin& p) {
  const auto panes = p | GenerateSequence::from(0).to(30).with_rate(3, 1s) |
                     WindowInto().triggering(Repeatedly(AfterProcessingTime(100ms))).accumulating() | Count::globally();
  PAssert::that(panes).satisfies(
      [](const std::vector<Number>& counts) { return counts.size() > 1 && std::ranges::max(counts) == 30; });
}

void late_panes(const PBegin& p) {
  TestStream<Pair> script;
  script.add_elements({{"a", 1}, {"a", 2}}, at(5)).advance_watermark_to(at(15));
  script.add_elements({{"a", 4}}, at(6)).advance_watermark_to(at(50));
  script.add_elements({{"a", 8}}, at(7));
  const auto windows = WindowInto(FixedWindows(10ms)).with_allowed_lateness(20ms).accumulating();
  expect_lines(p | script | windows | Sum::per_key() | Map(describe_pane), {"on time 0 3", "late 1 7"});
}

void early_panes(const PBegin& p) {
  TestStream<Pair> script;
  script.add_elements({{"a", 1}, {"a", 2}}, at(1)).advance_watermark_to(at(2)).add_elements({{"a", 4}}, at(3));
  const auto windows = WindowInto(FixedWindows(10ms))
                           .triggering(AfterWatermark().with_early_firings(AfterCount(2)))
                           .with_allowed_lateness(0ms)
                           .discarding();
  expect_lines(p | script | windows | Sum::per_key() | Map(describe_pane), {"early 0 3", "on time 1 4"});
}

void clock_panes(const PBegin& p) {
  TestStream<Pair> script;
  script.add_elements({{"a", 1}}, at(1)).advance_processing_time(2min).add_elements({{"a", 2}}, at(2));
  const auto windows = WindowInto(FixedWindows(10ms))
                           .triggering(AfterWatermark().with_early_firings(AfterProcessingTime(1min)))
                           .with_allowed_lateness(0ms)
                           .discarding();
  expect_lines(p | script | windows | Sum::per_key() | Map(describe_pane), {"early 0 1", "on time 1 2"});
}

void timers_in_a_stream(const PBegin& p) {
  TestStream<Pair> script;
  script.add_elements({{"a", 2}}, at(2)).advance_watermark_to(at(25)).add_elements({{"a", 30}}, at(30));
  expect_lines(p | script | WindowInto(FixedWindows(100ms)) | ParDo(Alarms{}),
               {"a alarms2@12 echo@17 alarms30@40 echo@45"});
}

void refreshed_side_input(const PBegin& p) {
  const auto latest = p | TestStream<Number>().add_elements({7}, at(0)) |
                      WindowInto().triggering(Repeatedly(AfterCount(1))).discarding() | AsSingleton();
  PAssert::that(p | Create<Number>({1}) | Map([](Number x, Number y) { return x + y; }).with_side_inputs(latest))
      .is_singleton(8);
}

void split_late(const PBegin& p) {
  const auto numbers = p | TestStream<Number>().advance_watermark_to(at(50)).add_elements({7}, at(1));
  PAssert::that((numbers | WindowInto(FixedWindows(10ms)) | SplitLate()).late).is_singleton(7);
}

}  // namespace

std::vector<ModelCase> unbounded_cases() {
  using enum ModelCase::Kind;
  std::vector<ModelCase> cases{
      {"unbounded_source", "Unbounded splittable DoFns, watermarks", kUnbounded, unbounded_source},
      {"clock_triggers",
       "Processing-time triggers",
       kUnbounded,
       clock_triggers,
       {{"prism", "processing-time trigger"}}},
      {"late_panes", "Late panes, dropping, `TestStream`", kScripted, late_panes},
      {"early_panes", "Count triggers", kScripted, early_panes},
      {"timers_in_a_stream", "Timers as the watermark moves", kScripted, timers_in_a_stream},
      {"stream_by_time", "Joins in time, time order and patterns in a stream", kScripted, stream_by_time},
      {"clock_panes",
       "`TestStream`'s clock",
       kScripted,
       clock_panes,
       {{"flink_streaming", "TestStream has no clock"}, {"prism", "processing-time trigger"}}},
      {"refreshed_side_input",
       "Refreshed side inputs",
       kScripted,
       refreshed_side_input,
       {{"cluster", "cannot be refreshed"}}},
      {"split_late", "`SplitLate` in a stream", kScripted, split_late, {{"cluster", "not told the watermark"}}},
  };
  for (ModelCase& each : cases) each.limits["spark"] = "only bounded pipelines";
  return cases;
}

}  // namespace millrace::test

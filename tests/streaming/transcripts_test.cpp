// Apache Beam's own trigger transcripts.
#include <yaml-cpp/yaml.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "support/panes.h"

namespace millrace::test {
namespace {

std::string text_of(const YAML::Node& document, const char* field, const char* fallback) {
  return document[field] ? document[field].as<std::string>() : fallback;
}

PCollection<KV<int, Number>> windowed(const PCollection<KV<int, Number>>& pairs, const YAML::Node& document) {
  const std::map<std::string, Trigger> triggers{
      {"Default", DefaultTrigger()},
      {"AfterCount(2)", AfterCount(2)},
      {"AfterWatermark(early=AfterCount(2))", AfterWatermark().with_early_firings(AfterCount(2))},
      {"AfterWatermark(early=AfterCount(3), late=AfterCount(1))",
       AfterWatermark().with_early_firings(AfterCount(3)).with_late_firings(AfterCount(1))},
      {"AfterWatermark(early=AfterCount(2), late=AfterCount(3))",
       AfterWatermark().with_early_firings(AfterCount(2)).with_late_firings(AfterCount(3))}};
  const std::map<std::string, TimestampCombiner> combiners{{"OUTPUT_AT_EOW", TimestampCombiner::kEndOfWindow},
                                                           {"OUTPUT_AT_EARLIEST", TimestampCombiner::kEarliest},
                                                           {"OUTPUT_AT_LATEST", TimestampCombiner::kLatest}};
  const auto settings =
      WindowInto()
          .triggering(triggers.at(text_of(document, "trigger_fn", "Default")))
          .with_allowed_lateness(Duration(std::stoll(text_of(document, "allowed_lateness", "0"))))
          .with_timestamp_combiner(combiners.at(text_of(document, "timestamp_combiner", "OUTPUT_AT_EOW")));
  const auto in_mode = text_of(document, "accumulation_mode", "accumulating") == "discarding" ? settings.discarding()
                                                                                              : settings.accumulating();
  // The other transcripts all have fixed windows of 10.
  if (text_of(document, "window_fn", "") == "Sessions(10)") return pairs | WindowInto(Sessions(Duration(10))) | in_mode;
  return pairs | WindowInto(FixedWindows(Duration(10))) | in_mode;
}

bool fits(const YAML::Node& expected, const SeenPane& pane) {
  const std::map<std::string, Number> numbers{
      {"timestamp", pane.time}, {"index", pane.index}, {"nonspeculative_index", pane.on_time_index}};
  const std::map<std::string, bool> flags{{"early", pane.timing == Pane::Timing::kEarly},
                                          {"late", pane.timing == Pane::Timing::kLate},
                                          {"final", pane.is_last}};
  return std::all_of(expected.begin(), expected.end(), [&](const auto& field) {
    const auto name = field.first.template as<std::string>();
    if (name == "window")
      return field.second.template as<std::vector<Number>>() == std::vector{pane.start, pane.end - 1};
    if (name == "values") return field.second.template as<std::vector<Number>>() == pane.values;
    return numbers.contains(name) ? field.second.template as<Number>() == numbers.at(name)
                                  : field.second.template as<bool>() == flags.at(name);
  });
}

/// Returns how the run departed from the transcript, if it did.
std::string play(const YAML::Node& document, const PipelineOptions& shape) {
  // After each action comes a marker, which says that the panes before it are that action's.
  constexpr int kMarker = -1;
  TestStream<KV<int, Number>> stream;
  std::vector<YAML::Node> expectations;
  for (const YAML::Node& step : document["transcript"]) {
    if (step["expect"]) expectations.back() = step["expect"];
    if (!step["input"] && !step["watermark"]) continue;
    std::vector<Timestamped<KV<int, Number>>> elements;
    for (const YAML::Node& value : step["input"]) elements.push_back({{0, value.as<Number>()}, at(value.as<Number>())});
    if (step["watermark"]) {
      stream.advance_watermark_to(at(step["watermark"].as<Number>()));
    } else {
      stream.add_timestamped(elements);
    }
    stream.add_elements({{kMarker, 0}});
    expectations.emplace_back(YAML::NodeType::Sequence);
  }

  std::vector<std::vector<SeenPane>> panes(1);
  Pipeline p(shape);
  const auto parts = p | stream | Partition(2, [](const KV<int, Number>& pair) { return pair.key == kMarker; });
  parts[1] | Callback([&panes](const auto&) { panes.emplace_back(); });
  windowed(parts[0], document) | GroupByKey() | Map(see_pane<Iterable<Number>>) |
      Callback([&panes](const SeenPane& pane) { panes.back().push_back(pane); });
  p.run().wait_until_finish();

  for (std::size_t action = 0; action < expectations.size(); ++action) {
    for (const YAML::Node& expected : expectations[action]) {
      const auto match =
          std::ranges::find_if(panes[action], [&](const SeenPane& pane) { return fits(expected, pane); });
      if (match == panes[action].end())
        return "Unmatched output " + YAML::Dump(expected) + " among " + ::testing::PrintToString(panes[action]);
      panes[action].erase(match);
    }
    if (!panes[action].empty()) return "Unexpected output " + ::testing::PrintToString(panes[action]);
  }
  return "";
}

TEST(Triggers, FollowBeamsTranscripts) {
  const std::string path = CONFORMANCE_DIR "/trigger_transcripts.yaml";
  if (!std::filesystem::exists(path)) GTEST_SKIP() << path << " is missing";
  std::stringstream text;
  text << std::ifstream(path).rdbuf();
  std::string yaml = text.str();
  yaml.replace(yaml.find("values:["), 8, "values: [");

  int played = 0;
  for (const YAML::Node& document : YAML::LoadAll(yaml)) {
    const auto name = document["name"].as<std::string>();
    SCOPED_TRACE(name);
    if (text_of(document, "timestamp_combiner", "") == "OUTPUT_AT_EARLIEST_TRANSFORMED")
      continue;  // Not in the portable model.
    if (name == "garbage_collection") {
      EXPECT_THAT(message_of([&] { play(document, {}); }), Mentions("can finish"));
      continue;
    }
    for (const PipelineOptions& shape : {PipelineOptions{.workers = 1}, tiny_budget(3)}) {
      const std::string departure = play(document, shape);
      EXPECT_TRUE(document["error"] ? departure.starts_with(document["error"].as<std::string>()) : departure.empty())
          << departure;
    }
    ++played;
  }
  EXPECT_EQ(played, 16);
}

}  // namespace
}  // namespace millrace::test

// A job is fed through a channel, stopped, and deployed again with some change.
#include <filesystem>

#include "checkpoint/file_names.h"
#include "checkpoint/folder_reader.h"
#include "support/files.h"
#include "support/pipelines.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using Pair = KV<std::string, int>;

struct Stats {
  int sum = 0;
};

struct RicherStats {
  int sum = 0;
  std::string unit = "cents";
  std::optional<int> most{};
};

struct ChangedStats {
  std::string sum;
};

template <class Kept>
struct KeepStats {
  struct State {
    ValueState<Kept> stats{"stats"};
  };
  static void process(const Pair& pair, State& state, Output<std::string>& out) {
    state.stats.edit().sum += static_cast<char>(pair.value);
    out.emit(pair.key + detail::printed(state.stats.edit()));
  }
};

class Deployments : public ::testing::Test {
 protected:
  /// Pushes the pairs at `time`, then stops or drains. Returns what came out.
  template <class Build>
  Strings deploy(const Build& build, const std::vector<Pair>& pairs, PipelineOptions options = {},
                 bool drains = false) {
    options.checkpoint_dir = folder.path("state");
    const Channel<Pair> channel;
    Strings results;
    Pipeline p(options);
    build(p | channel.read()) | Callback([&results](const std::string& result) { results.push_back(result); });
    for (const Pair& pair : pairs) channel.push(pair, at(5));
    const PipelineResult result = p.run();
    if (drains) {
      result.drain();
    } else {
      result.stop();
    }
    EXPECT_EQ(result.wait_until_finish(kPatience), drains ? JobState::kDrained : JobState::kStopped);
    return sorted(results);
  }

  template <class Build>
  std::string refusal_of(const Build& build, const PipelineOptions& options = {}) {
    return message_of<PipelineError>([&] { deploy(build, {}, options); });
  }

  template <class Kept = Stats>
  static auto stats_named(const char* name) {
    return [name](const PCollection<Pair>& pairs) { return pairs.apply(name, ParDo(KeepStats<Kept>{})); };
  }

  static auto windowed(Duration size, auto transform) {
    return [=](const PCollection<Pair>& pairs) {
      return pairs | WindowInto(FixedWindows(size)) | named("PerWindow", transform) |
             Map([](const auto& each) { return detail::printed(each); });
    };
  }

  /// The latest checkpoint's manifest, and one of its data files.
  Strings files_in_force() const {
    const checkpoint::Manifest latest = checkpoint::FolderReader(folder.path("state")).find_manifest({});
    const auto step = std::ranges::find(latest.steps, checkpoint::Role::kKeyed, &checkpoint::SavedStep::role);
    return {"state/" + checkpoint::manifest_name(latest.id),
            "state/" + checkpoint::data_name(step->parts.at(0).blob.file)};
  }

  CapturedLog log;
  Scratch folder;
};

TEST_F(Deployments, ResumeOnOtherWorkersAndWithAnAddedStep) {
  EXPECT_THAT(deploy(stats_named("Stats"), {{"a", 1}, {"b", 2}}, {.workers = 1}), ElementsAre("a{1}", "b{2}"));
  const auto with_more = [](const PCollection<Pair>& pairs) {
    const auto doubled = pairs | MapValues([](int x) { return 2 * x; });
    return PCollectionList(stats_named("New")(doubled), stats_named("Stats")(doubled)) | Flatten();
  };
  EXPECT_THAT(deploy(with_more, {{"a", 5}}, {.workers = 5}), ElementsAre("a{10}", "a{11}"));
  EXPECT_THAT(log.text(), Mentions("\"New\"", "starts with none"));
}

TEST_F(Deployments, GiveAStructsNewFieldsTheirDefaults) {
  deploy(stats_named("Stats"), {{"a", 1}, {"b", 2}});
  EXPECT_THAT(deploy(stats_named<RicherStats>("Stats"), {{"a", 1}}), ElementsAre("a{2, \"cents\", nullopt}"));
  EXPECT_THAT(deploy(stats_named<RicherStats>("Stats"), {{"b", 1}}), ElementsAre("b{3, \"cents\", nullopt}"));
  EXPECT_THAT(deploy(stats_named("Stats"), {{"b", 1}}), ElementsAre("b{4}"));
}

template <class Kept>
auto group_stats(bool in_sessions) {
  return [in_sessions](const PCollection<Pair>& pairs) {
    const auto stats = pairs | MapValues([](int x) { return std::vector{Kept{x}}; });
    return (in_sessions ? stats | WindowInto(Sessions(1s)) : stats | WindowInto(FixedWindows(1s))) | GroupByKey() |
           Map([](const auto& group) { return detail::printed(group); });
  };
}

TEST_F(Deployments, GiveGroupedValuesTheirNewFieldsToo) {
  for (const bool in_sessions : {false, true}) {
    deploy(group_stats<Stats>(in_sessions), {{"a", 1}});
    EXPECT_THAT(deploy(group_stats<RicherStats>(in_sessions), {}, {}, true),
                ElementsAre("(\"a\", [[{1, \"cents\", nullopt}]])"));
  }
}

TEST_F(Deployments, RefuseStateWhoseStepIsGoneUnlessItIsRenamedOrDropped) {
  deploy(stats_named("Old"), {{"a", 1}});
  EXPECT_THAT(refusal_of(stats_named("New")), Mentions("\"Old\"", "--rename_state", "--drop_state"));
  EXPECT_THAT(deploy(stats_named("New"), {{"a", 1}}, {.rename_state = {"Old=New"}}), ElementsAre("a{2}"));
  EXPECT_THAT(deploy(stats_named("New"), {{"a", 1}}, {.rename_state = {"Old=New"}}), ElementsAre("a{3}"));
  EXPECT_THAT(deploy(stats_named<ChangedStats>("New"), {{"a", 'x'}}, {.drop_state = {"New"}}), ElementsAre("a{\"x\"}"));
}

TEST_F(Deployments, RefuseStateOfAnotherTypeWindowingOrMeaning) {
  const auto both = [](auto stats, auto windows) {
    return [=](const PCollection<Pair>& pairs) {
      windows(pairs);
      return stats(pairs);
    };
  };
  deploy(both(stats_named("Stats"), windowed(1s, Max::per_key())), {{"a", 1}});
  EXPECT_THAT(refusal_of(both(stats_named<ChangedStats>("Stats"), windowed(1s, Max::per_key()))),
              Mentions("step \"Stats\"", "resume_test.cpp:", "struct<i32>", "struct<string>"));
  EXPECT_THAT(refusal_of(both(stats_named("Stats"), windowed(2s, Max::per_key()))),
              Mentions("\"PerWindow\"", "1000 ms", "2000 ms"));
  EXPECT_THAT(refusal_of(both(stats_named("Stats"), windowed(1s, Min::per_key()))),
              Mentions("\"PerWindow\"", "of Max", "of Min"));
}

TEST_F(Deployments, RefuseStatefulStepsThatOnlyACounterTellsApart) {
  const int first_line = __LINE__ + 2;
  const auto twins = [](const PCollection<Pair>& pairs) {
    pairs | ParDo(KeepStats<Stats>{});
    return pairs | ParDo(KeepStats<Stats>{});
  };
  EXPECT_THAT(refusal_of(twins), Mentions("\"ParDo#2\"", fmt::format("resume_test.cpp:{})", first_line),
                                          fmt::format("resume_test.cpp:{})", first_line + 1)));
}

TEST_F(Deployments, NeverReplaceWhatADrainPublished) {
  const auto write = [this](const PCollection<Pair>& pairs) {
    return windowed(1s, Sum::per_key())(pairs) | TextIO::write(folder.path("out/sums"));
  };
  deploy(write, {{"a", 1}});
  const Strings first = deploy(write, {{"a", 2}}, {}, true);
  const Strings second = deploy(write, {{"a", 4}}, {}, true);
  EXPECT_THAT(second, ElementsAre(Mentions("-run-2-")));
  EXPECT_NO_THROW(folder.shell("cat out/* | tr -d '\\n' | grep -qx '(\"a\", 3)(\"a\", 4)'"));
  EXPECT_EQ(first.size(), 1);
}

TEST_F(Deployments, HaveAnUnboundedViewReadyForTheElementsThatWerePastWaitingForIt) {
  constexpr Number kCount = 2000;
  std::vector<Number> sums;
  for (const bool is_first_run : {true, false}) {
    std::atomic<bool> has_begun = false;
    const Channel<Number> channel;
    Pipeline p({.workers = 1, .checkpoint_dir = folder.path("state")});
    const auto numbers = p | channel.read() | WindowInto(FixedWindows(1s));
    const auto most = numbers | named("Most", Max::globally()) | AsSingleton();
    const auto add_slowly = [&](Number x, Number top) {
      has_begun = true;
      if (is_first_run) std::this_thread::sleep_for(5ms);
      return x + top;
    };
    numbers | named("Add", Map(add_slowly).with_side_inputs(most)) |
        Callback([&sums](Number sum) { sums.push_back(sum); });
    if (is_first_run) {
      for (Number x = 1; x <= kCount; ++x) channel.push(x, at(0));
      channel.advance_watermark(at(1000));
    }
    const PipelineResult job = p.run();
    if (is_first_run) {
      eventually([&has_begun] { return has_begun.load(); });
      job.stop();
      ASSERT_EQ(job.wait_until_finish(kPatience), JobState::kStopped);
      ASSERT_LT(std::ssize(sums), kCount);
    } else {
      job.drain();
      ASSERT_EQ(job.wait_until_finish(kPatience), JobState::kDrained);
    }
  }
  ASSERT_EQ(std::ssize(sums), kCount);
  EXPECT_EQ(std::ranges::min(sums), kCount + 1);
  EXPECT_EQ(std::set(sums.begin(), sums.end()).size(), sums.size());
}

TEST_F(Deployments, ReportAnyDamage) {
  deploy(stats_named("Stats"), {{"a", 1}});
  for (const std::string& name : files_in_force()) {
    const std::string whole = folder.read(name);
    std::string flipped = whole;
    for (char& byte : flipped) byte = static_cast<char>(&byte - flipped.data() < 12 ? byte : ~byte);
    for (const std::string& damaged : {flipped, whole.substr(0, whole.size() / 2), std::string()}) {
      folder.write(name, damaged);
      EXPECT_THAT(refusal_of(stats_named("Stats")), Mentions(name, "is damaged"));
    }
    std::filesystem::remove(folder.path(name));
    EXPECT_THAT(refusal_of(stats_named("Stats")),
                ::testing::AnyOf(Mentions("has no manifest"), Mentions(name, "is missing")));
    folder.write(name, whole);
  }
  EXPECT_THAT(deploy(stats_named("Stats"), {{"a", 1}}), ElementsAre("a{2}"));
}

TEST_F(Deployments, WriteOnlyWhatChangedAndKeepOnlyWhatIsNeeded) {
  const auto bytes_in = [this](const Strings& except) {
    std::uintmax_t total = 0;
    for (const auto& entry : std::filesystem::directory_iterator(folder.path("state"))) {
      if (std::ranges::count(except, "state/" + entry.path().filename().string()) == 0) total += entry.file_size();
    }
    return total;
  };
  std::vector<Pair> many;
  many.reserve(4000);
  while (many.size() < 4000) many.push_back({std::to_string(many.size()) + std::string(100, 'k'), 1});
  deploy(stats_named("Stats"), many);
  const std::uintmax_t full = bytes_in({});
  std::string largest;
  for (const auto& entry : std::filesystem::directory_iterator(folder.path("state"))) {
    if (entry.file_size() > full / 2) largest = "state/" + entry.path().filename().string();
  }
  deploy(stats_named("Stats"), {many[0]});
  EXPECT_LT(bytes_in({largest}), full / 20);
  for (int round = 0; round < 4; ++round) deploy(stats_named("Stats"), many);
  // On a slow machine a stop saves the queue first, and takes its elements in too late to merge them.
  deploy(stats_named("Stats"), {many[0]});
  EXPECT_LT(bytes_in({}), 2 * full);
}

TEST(Checkpoints, HoldStableInputAndFinalizersBackUntilTheyAreDurable) {
  const Scratch folder;
  const Channel<int> channel;
  std::atomic<int> read = 0;
  std::atomic<int> finalized = 0;
  std::atomic<int> published = 0;
  Pipeline p({.checkpoint_dir = folder.root(), .checkpoint_interval = 1h});
  p | channel.read() | Map([&](int x, BundleFinalizer& finalizer) {
    finalizer.after_commit([&finalized] { ++finalized; });
    ++read;
    return x;
  }) | named("Publish", ParDo([&published](int) { ++published; }).with_stable_input());
  const PipelineResult result = p.run();
  channel.push(1);
  eventually([&read] { return read == 1; });
  EXPECT_EQ(result.wait_until_finish(50ms), JobState::kRunning);
  EXPECT_EQ(finalized + published, 0);
  result.stop();
  EXPECT_EQ(result.wait_until_finish(kPatience), JobState::kStopped);
  EXPECT_EQ(std::pair(finalized.load(), published.load()), std::pair(1, 1));
}

TEST(Checkpoints, LetABatchJobResumeWithinAGzipFileAndThenStartAfresh) {
  const Scratch folder;
  folder.shell("seq 30000 | gzip > numbers.gz");
  std::atomic<Number> read = 0;
  const auto run = [&](const std::string& pattern, bool stops) {
    read = 0;
    Pipeline p({.workers = 1, .checkpoint_dir = folder.path("state")});
    std::optional<PipelineResult> result;
    std::atomic<bool> started = false;
    const auto sum = p | TextIO::read(folder.path(pattern)) | Map([&](const std::string& line) {
                       if (++read == 10000 && stops) {
                         started.wait(false);
                         result->stop();
                       }
                       return Number{std::stoll(line)};
                     }) |
                     Sum::globally() | Collect();
    result = p.run();
    started = true;
    started.notify_all();
    return result->wait_until_finish() == JobState::kDone ? result->get(sum).at(0) : -1;
  };
  EXPECT_EQ(run("*.gz", true), -1);
  const Number before_stop = read;
  EXPECT_THAT(message_of([&] { run("other*", false); }), Mentions("ReadText", "*.gz", "other*"));
  EXPECT_EQ(run("*.gz", false), 30000 * 30001 / 2);
  EXPECT_EQ(before_stop + read, 30000);
  EXPECT_EQ(run("*.gz", false), 30000 * 30001 / 2);
  EXPECT_EQ(read, 30000);
}

TEST(Checkpoints, LetADrainedJobGoOnFromItsSourcesPositions) {
  const Scratch folder;
  std::vector<Number> numbers;
  for (int round = 0; round < 3; ++round) {
    std::atomic<bool> has_output = false;
    Pipeline p({.checkpoint_dir = folder.root()});
    p | GenerateSequence::from(0) | Callback([&](Number x) {
      numbers.push_back(x);
      has_output = true;
    });
    const PipelineResult result = p.run();
    eventually([&has_output] { return has_output.load(); });
    result.drain();
    EXPECT_EQ(result.wait_until_finish(kPatience), JobState::kDrained);
  }
  EXPECT_TRUE(std::ranges::adjacent_find(numbers, [](Number a, Number b) { return b != a + 1; }) == numbers.end());
}

}  // namespace
}  // namespace millrace::test

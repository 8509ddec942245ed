// A stream is stopped and deployed again with some change, and every refusal's advice is followed.
#include <filesystem>
#include <numeric>

#include "checkpoint/operator.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

/// An append-only log, which can be read again. A record is its time in milliseconds, and moves the watermark there.
struct ReadLog {
  static std::size_t initial_restriction(const Bytes&) { return 0; }

  Continuation process(const Bytes&, CursorTracker<std::size_t>& tracker, ManualWatermark& watermark,
                       Output<int>& out) const {
    for (std::size_t& next = tracker.cursor(); next < records.size(); ++next)
      out.emit_at(at(records[next]), records[next]);
    if (!records.empty()) watermark.advance_to(at(std::ranges::max(records)));
    return Continuation::resume_after(1h);
  }

  std::vector<int> records;
};

PCollection<int> read_log(Pipeline& p, const std::string& name, const std::vector<int>& records,
                          const std::string& id = "a log") {
  return p | named(name, detail::Composite("Log", SourceLine::current(), [=](const PBegin& begin) {
                     return begin | Impulse().for_source(id) | named("Read", ParDo(ReadLog{records}));
                   }));
}

template <class T>
PCollection<std::string> print(const PCollection<T>& input) {
  return input | Map([](const T& each) { return detail::printed(each); });
}

PCollection<KV<int, int>> under_one_key(const PCollection<int>& records) {
  return records | Map([](int record) { return KV{0, record}; });
}

/// Counts in windows of 100 ms.
PCollection<std::string> count_windows(const PCollection<int>& windowed) {
  return under_one_key(windowed) | named("Count", Count::per_key()) |
         Map([](const KV<int, Number>& count, const Window& window) {
           return fmt::format("{}: {}", milliseconds_of(window.start), count.value);
         });
}

PCollection<int> in_windows(const PCollection<int>& records) { return records | WindowInto(FixedWindows(100ms)); }

struct KeepTotal {
  struct State {
    ValueState<int> total{"total"};
  };

  static void process(const KV<int, int>& pair, State& state, Output<std::string>& out) {
    state.total.edit() += pair.value;
    out.emit(std::to_string(state.total.edit()));
  }
};

PCollection<std::string> total(const PCollection<int>& records, const std::string& name = "Total") {
  return under_one_key(records) | named(name, ParDo(KeepTotal{}));
}

class Redeploy : public Operator {
 protected:
  using Build = std::function<PCollection<std::string>(Pipeline&)>;

  /// Runs the job until it has read its logs, and returns what it emitted.
  Strings run(const Build& build, const Strings& flags = {}, bool drains = false) {
    Strings results;
    Pipeline p(options_from(flags));
    build(p) | Callback([&results](const std::string& result) { results.push_back(result); });
    const PipelineResult job = p.run();
    if (drains) {
      job.drain();
    } else {
      job.stop();
    }
    EXPECT_EQ(job.wait_until_finish(kPatience), drains ? JobState::kDrained : JobState::kStopped);
    return sorted(results);
  }

  Strings drain(const Build& build, const Strings& flags = {}) { return run(build, flags, true); }

  std::string refusal_of(const Build& build, const Strings& flags = {}) {
    return message_of<PipelineError>([&] { drain(build, flags); });
  }

  void remove_checkpoints() const { std::filesystem::remove_all(folder.path("state")); }
};

// Fields.

struct Range {
  int low = 0;
  int high = 0;
};

struct Swapped {
  int high = 0;
  std::string unit = "m";
  int low = 0;
};

struct Renamed {
  int low = 0;
  int top = 0;
};

struct Retyped {
  int low = 0;
  double high = 0;
};

template <class Kept>
Kept range_from(int low) {
  Kept kept;
  kept.low = low;
  if constexpr (requires { kept.high; }) kept.high = low + 1;
  return kept;
}

template <class Kept>
struct KeepRanges {
  struct State {
    BagState<Kept> ranges{"ranges"};
  };

  static void process(const KV<int, int>& pair, State& state, Output<std::string>& out) {
    state.ranges.add(range_from<Kept>(pair.value));
    out.emit(detail::printed(state.ranges.read().front()));
  }
};

template <class Kept>
auto keep_ranges(const std::vector<int>& records) {
  return [records](Pipeline& p) {
    return under_one_key(read_log(p, "Log", records)) | named("Keep", ParDo(KeepRanges<Kept>{}));
  };
}

TEST_F(Redeploy, FieldsInAStateCellMayBeSwappedAddedAndRemoved) {
  run(keep_ranges<Range>({1}));
  EXPECT_THAT(run(keep_ranges<Swapped>({1, 5})), ElementsAre("{2, \"m\", 1}"));
  EXPECT_THAT(run(keep_ranges<Range>({1, 5, 7})), ElementsAre("{1, 2}"));
}

struct HighLow {
  int high = 0;
  int low = 0;
};

/// Has the struct in a grouping, a view, and the elements that await that view.
template <class Kept>
PCollection<std::string> ranges_everywhere(Pipeline& p) {
  const auto ranges = in_windows(read_log(p, "Log", {1})) | Map(range_from<Kept>);
  const auto view = ranges | named("View", AsList());
  const auto waited = ranges | named("Wait", Map([](const Kept& own, const std::vector<Kept>& all) {
                                               return fmt::format("waited {} view {}", own.low, all.at(0).low);
                                             }).with_side_inputs(view));
  const auto grouped =
      ranges | Map([](const Kept& each) { return KV{0, each}; }) | named("Group", GroupByKey()) |
      Map([](const KV<int, Iterable<Kept>>& group) { return fmt::format("grouped {}", group.value.begin()->low); });
  return PCollectionList(waited, grouped) | Flatten();
}

TEST_F(Redeploy, FieldsKeepTheirValuesInGroupingsViewsAndQueues) {
  EXPECT_THAT(run(ranges_everywhere<Range>), IsEmpty());
  EXPECT_THAT(drain(ranges_everywhere<HighLow>), ElementsAre("grouped 1", "waited 1 view 1"));
}

TEST_F(Redeploy, ARenamedFieldIsRefusedUntilTheUserSaysWhatBecomesOfIt) {
  for (const auto& [flag, expected] : {std::pair("rename_field", "{1, 2}"), std::pair("drop_field", "{1, 0}")}) {
    run(keep_ranges<Range>({1}));
    const std::string refusal = refusal_of(keep_ranges<Renamed>({1}));
    ASSERT_THAT(refusal, Mentions("\"Keep\"", "high is gone", "top is new"));
    EXPECT_THAT(run(keep_ranges<Renamed>({1, 5}), advice_in(refusal, flag)), ElementsAre(expected));
    EXPECT_THAT(run(keep_ranges<Renamed>({1, 5, 7}), advice_in(refusal, flag)), ElementsAre(expected));
    remove_checkpoints();
  }
}

TEST_F(Redeploy, AFieldOfAnotherTypeIsRefusedAndMayBeDroppedAlone) {
  run(keep_ranges<Range>({1}));
  const std::string refusal = refusal_of(keep_ranges<Retyped>({1}));
  ASSERT_THAT(refusal, Mentions("the field high had i32 where it now has double"));
  EXPECT_THAT(run(keep_ranges<Retyped>({1, 5}), advice_in(refusal, "drop_field")), ElementsAre("{1, 0}"));
}

template <class Key>
PCollection<std::string> count_by(Pipeline& p) {
  return in_windows(read_log(p, "Log", {1})) | Map([](int x) { return KV{range_from<Key>(x), 1}; }) |
         named("Count", Count::per_key()) | Map([](const KV<Key, Number>& count) { return detail::printed(count); });
}

TEST_F(Redeploy, AKeysFieldsMayBeRenamedButNotSwapped) {
  run(count_by<Range>);
  ASSERT_THAT(refusal_of(count_by<HighLow>), Mentions("struct<low:i32,high:i32>", "struct<high:i32,low:i32>"));
  EXPECT_THAT(drain(count_by<Renamed>, advice_in(refusal_of(count_by<Renamed>), "rename_field")),
              ElementsAre("({1, 2}, 1)"));
}

// Flags.

auto totals_of(const std::vector<int>& records, const std::string& log = "Log", const std::string& id = "a log") {
  return [=](Pipeline& p) { return total(read_log(p, log, records, id)); };
}

TEST_F(Redeploy, ADropThatIsLeftOnTheCommandLineDropsOnce) {
  run(totals_of({1}));
  EXPECT_THAT(run(totals_of({1, 2}), {"--drop_state=Total"}), ElementsAre("2"));
  EXPECT_THAT(run(totals_of({1, 2, 4}), {"--drop_state=Total"}), ElementsAre("6"));
  EXPECT_THAT(log.text(), Mentions("has had its effect", "start the job once without it"));

  // That advice works even if the run without the flag takes no checkpoint.
  const auto fails = [](Pipeline& p) {
    return totals_of({1, 2, 4, 8})(p) | Map([](const std::string&) -> std::string { throw std::runtime_error("bug"); });
  };
  EXPECT_THAT(refusal_of(fails), Mentions("bug"));
  EXPECT_THAT(run(totals_of({1, 2, 4, 8}), {"--drop_state=Total"}), ElementsAre("8"));
}

TEST_F(Redeploy, ADropThatIsGivenFromTheFirstRunNeverDrops) {
  run(totals_of({1}), {"--drop_state=Total"});
  EXPECT_THAT(run(totals_of({1, 2}), {"--drop_state=Total"}), ElementsAre("3"));
}

TEST_F(Redeploy, ADropThatHasHadItsEffectStillAnswersARefusal) {
  run(keep_ranges<Range>({1}), {"--drop_state=Keep"});
  EXPECT_THAT(run(keep_ranges<Retyped>({1, 5}), {"--drop_state=Keep"}), ElementsAre("{5, 6}"));
}

TEST_F(Redeploy, RenamesThatAreLeftOnTheCommandLineDoNotSwapStateBack) {
  const auto two_totals = [](const std::vector<int>& records, const char* plain, const char* tenfold) {
    return [=](Pipeline& p) {
      const auto read = read_log(p, "Log", records);
      return PCollectionList(total(read, plain), total(read | Map([](int x) { return 10 * x; }), tenfold)) | Flatten();
    };
  };
  const Strings swap{"--rename_state=A=B", "--rename_state=B=A"};
  run(two_totals({1}, "A", "B"));
  EXPECT_THAT(run(two_totals({1, 2}, "B", "A"), swap), ElementsAre("3", "30"));
  EXPECT_THAT(run(two_totals({1, 2, 4}, "B", "A"), swap), ElementsAre("7", "70"));
}

TEST_F(Redeploy, ARenamedSourceIsNotReadTwiceWhicheverAdviceIsTaken) {
  run(totals_of({1}));
  const auto renamed = totals_of({1, 2}, "Events");
  const std::string refusal = refusal_of(renamed);
  const std::string second = refusal_of(renamed, advice_in(refusal, "drop_state"));
  ASSERT_THAT(second, Mentions("count twice"));
  EXPECT_EQ(advice_in(second, "rename_state"), advice_in(refusal, "rename_state"));
  EXPECT_THAT(run(renamed, advice_in(refusal, "rename_state")), ElementsAre("3"));
}

// Sources.

TEST_F(Redeploy, ASourceIsReadAgainOnlyIntoEmptyState) {
  run(totals_of({1}));
  const auto widened = totals_of({1, 2}, "Log", "a longer log");
  const Strings first = advice_in(refusal_of(widened), "drop_state");
  const std::string second = refusal_of(widened, first);
  ASSERT_THAT(second, Mentions("\"Total\"", "count twice"));
  EXPECT_THAT(run(widened, first + advice_in(second, "drop_state")), ElementsAre("1", "3"));
}

TEST_F(Redeploy, ASourceIsNeverReadAgainIntoASink) {
  const auto writes = [this](Pipeline& p) {
    return count_windows(in_windows(read_log(p, "Log", {1, 150}))) |
           named("Write", TextIO::write(folder.path("out/counts")));
  };
  run(writes);
  EXPECT_THAT(refusal_of(writes, {"--drop_state=Log", "--drop_state=Count", "--drop_state=Write"}),
              Mentions("has published", "Leave out that --drop_state", "start afresh"));
  drain(writes);
  EXPECT_NO_THROW(folder.shell("cat out/* | sort | tr '\\n' , | grep -qx '0: 1,100: 1,'"));
}

TEST_F(Redeploy, DroppingOnlyASourcesPositionsStartsItAgain) {
  const auto echo = [](Pipeline& p) { return print(read_log(p, "Log", {1})); };
  run(echo);
  EXPECT_THAT(run(echo, {"--drop_state=Log/Read"}), ElementsAre("1"));
}

TEST_F(Redeploy, AWatchedPatternMayChangeButNotBecomeABatch) {
  folder.write("in/a", "a1\n");
  const auto watch = [this](const char* pattern) {
    return [this, pattern](Pipeline& p) { return p | TextIO::read(folder.path(pattern)).watch_for_new_files(); };
  };
  Strings lines;
  const auto run_until = [&](const char* pattern, const char* line) {
    eventually([&] {
      lines = lines + run(watch(pattern));
      return std::ranges::count(lines, line) != 0;
    });
  };
  run_until("in/a*", "a1");
  folder.write("in/b", "b1\n");
  run_until("in/*", "b1");
  EXPECT_THAT(lines, ElementsAre("a1", "b1"));
  EXPECT_THAT(refusal_of([this](Pipeline& p) { return p | TextIO::read(folder.path("in/*")); }), Mentions("watched"));
}

auto looks_up(const std::vector<int>& records, const std::vector<int>& table) {
  return [=](Pipeline& p) {
    const auto view = p | named("Table", Create(table)) | named("View", AsList());
    return read_log(p, "Log", records) | Map([](int x, const std::vector<int>& all) {
                                           return fmt::format("{} {}", x, detail::printed(all));
                                         }).with_side_inputs(view);
  };
}

TEST_F(Redeploy, ABoundedSideInputIsBuiltAgainRatherThanLeftEmptyOrStale) {
  drain(looks_up({1}, {7}));
  EXPECT_THAT(drain(looks_up({1, 2}, {7}), {"--drop_state=View"}), ElementsAre("2 [7]"));
  EXPECT_THAT(drain(looks_up({1, 2, 3}, {8})), ElementsAre("3 [8]"));
  const auto longer = looks_up({1, 2, 3, 4}, {8, 9});
  EXPECT_THAT(drain(longer, advice_in(refusal_of(longer), "drop_state")), ElementsAre("4 [8, 9]"));
}

TEST_F(Redeploy, ChangedValuesThatAStreamHasTakenAreRefused) {
  const auto backfills = [](int value) {
    return [value](Pipeline& p) {
      return total(PCollectionList(p | Create({value}), read_log(p, "Log", {})) | Flatten());
    };
  };
  drain(backfills(1));
  const std::string refusal = refusal_of(backfills(2));
  ASSERT_THAT(refusal, Mentions("values of \"Create\" have changed"));
  const Strings flags = advice_in(refusal, "drop_state");
  EXPECT_THAT(drain(backfills(2), flags + advice_in(refusal_of(backfills(2), flags), "drop_state")), ElementsAre("2"));
}

/// With a second log if it has any records. Late records are shown, if they are set apart.
auto count_logs(const std::vector<int>& first, const std::vector<int>& second, bool splits_late = false) {
  return [=](Pipeline& p) {
    PCollectionList logs(read_log(p, "Log", first));
    if (!second.empty()) logs.push_back(read_log(p, "Second", second, "a second log"));
    const auto windowed = in_windows(logs | Flatten());
    if (!splits_late) return count_windows(windowed);
    const auto [on_time, late] = windowed | SplitLate();
    return PCollectionList(count_windows(on_time) | WindowInto(GlobalWindows()), print(late)) | Flatten();
  };
}

TEST_F(Redeploy, ANewSourceJoinsAnOldGroupingIfItIsOnTime) {
  run(count_logs({250}, {}));
  EXPECT_THAT(drain(count_logs({250}, {210})), ElementsAre("200: 2"));
}

TEST_F(Redeploy, ANewSourcesBacklogIsNotDroppedAsLate) {
  run(count_logs({250}, {}));
  run(count_logs({250}, {}));
  ASSERT_THAT(refusal_of(count_logs({250}, {5, 210})), Mentions("\"Second\"", "joined the job", "SplitLate"));
  EXPECT_THAT(drain(count_logs({250}, {5, 210}, true)), ElementsAre("200: 2", "5"));
}

TEST_F(Redeploy, ANewSourceIsAnOrdinaryOneOnceItHasCaughtUp) {
  run(count_logs({250}, {}));
  run(count_logs({250}, {260}));
  EXPECT_THAT(drain(count_logs({250}, {260, 5})), ElementsAre("200: 2"));
  EXPECT_THAT(log.text(), Mentions("dropped 1 late"));
}

// Watermarks.

TEST_F(Redeploy, SplitLateKnowsWhatIsLateFromItsFirstElement) {
  run(count_logs({250}, {}, true));
  EXPECT_THAT(drain(count_logs({250, 5}, {}, true)), ElementsAre("200: 1", "5"));
}

TEST_F(Redeploy, SplitLateKnowsItEvenWithNoKeyedStepAfterIt) {
  const auto late_only = [](const std::vector<int>& records) {
    return [records](Pipeline& p) {
      const auto [on_time, late] = in_windows(read_log(p, "Log", records)) | Reshuffle() | SplitLate();
      return print(late);
    };
  };
  run(late_only({250}));
  EXPECT_THAT(run(late_only({250, 5})), ElementsAre("5"));
}

TEST_F(Redeploy, AGroupingWhoseStateIsDroppedDoesNotOpenAClosedWindowAgain) {
  run(count_logs({250}, {}));
  EXPECT_THAT(drain(count_logs({250, 5}, {}), {"--drop_state=Count"}), IsEmpty());
}

// Drains.

class InterruptedDrain : public Redeploy {
 protected:
  /// The counts go to a step with stable input, so that it is called only once the drain has checkpointed.
  Build publishes(const Build& counts, bool crashes = false) {
    return [counts, crashes](Pipeline& p) {
      return counts(p) | named("Publish", Map([crashes](const std::string& count) {
                                            if (crashes) throw std::runtime_error("crash");
                                            return count;
                                          }).with_stable_input());
    };
  }
};

TEST_F(InterruptedDrain, IsFinishedWithoutReadingWhatHasComeSince) {
  ASSERT_THAT(refusal_of(publishes(count_logs({1, 2}, {}), true)), Mentions("crash"));
  EXPECT_THAT(drain(publishes(count_logs({1, 2, 3}, {}))), ElementsAre("0: 2"));
  EXPECT_THAT(drain(publishes(count_logs({1, 2, 3}, {}))), ElementsAre("0: 1"));
}

TEST_F(InterruptedDrain, MustBeFinishedBeforeASourceIsAdded) {
  ASSERT_THAT(refusal_of(publishes(count_logs({1}, {}), true)), Mentions("crash"));
  ASSERT_THAT(refusal_of(publishes(count_logs({1}, {2}))), Mentions("Second", "Let the job run to its end"));
  EXPECT_THAT(drain(publishes(count_logs({1}, {}))), ElementsAre("0: 1"));
  EXPECT_THAT(drain(publishes(count_logs({1}, {2}))), ElementsAre("0: 1"));
}

TEST_F(InterruptedDrain, ByAStopLeavesTheRestToTheNextRun) {
  constexpr int kKeys = 5000;
  std::vector<int> records(kKeys);
  std::iota(records.begin(), records.end(), 0);
  std::atomic<int> fired = 0;
  const auto run_until = [&](bool stops) {
    RemoteControl control;
    Pipeline p(options_from({"--workers=1", "--memory_limit=64KB"}));
    read_log(p, "Log", records) | WindowInto(FixedWindows(1h)) | Count::per_element() |
        ParDo([&](const KV<int, Number>&) {
          if (++fired == 1 && stops) control.job().stop();
        });
    control.start(p).drain();
    return control.job().wait_until_finish(kPatience);
  };
  ASSERT_EQ(run_until(true), JobState::kStopped);
  EXPECT_LT(fired, kKeys);
  EXPECT_EQ(run_until(false), JobState::kDrained);
  EXPECT_EQ(fired, kKeys);
}

TEST_F(Redeploy, AStopWaitsForAChannelWhoseReaderAwaitsASideInput) {
  const Channel<int> channel;
  const auto reads = [&channel](Pipeline& p) {
    const auto view = p | Create({7}) | AsSingleton();
    const auto sums = p | channel.read() | Map([](int x, int add) { return x + add; }).with_side_inputs(view);
    channel.push(1);
    return print(sums);
  };
  EXPECT_THAT(run(reads), ElementsAre("8"));
}

}  // namespace
}  // namespace millrace::test

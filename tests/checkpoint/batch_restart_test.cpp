// A batch job is interrupted, its input or its steps change, and it is run again.
#include "checkpoint/batch_restart.h"

#include "checkpoint/store.h"

namespace millrace::test {
namespace {

PCollection<Number> to_numbers(const PCollection<std::string>& lines) {
  return lines | Map([](const std::string& line) { return Number{std::stoll(line)}; });
}

class TextRestart : public BatchRestart {
 protected:
  TextRestart() {
    folder.write("in/a", "1\n2\n");
    folder.write("in/b", "10\n");
  }

  Read lines(const std::string& pattern = "in/*") {
    return [this, pattern](Pipeline& p) { return to_numbers(p | TextIO::read(folder.path(pattern))); };
  }
};

TEST_F(TextRestart, ResumesWithoutReadingIfNothingHasChanged) {
  std::atomic<int> reads = 0;
  const auto counted = [&](Pipeline& p) { return lines()(p) | Filter([&reads](Number) { return ++reads > 0; }); };
  interrupt(counted);
  EXPECT_EQ(sum(counted), 13);
  EXPECT_EQ(reads, 3);
}

TEST_F(TextRestart, NoticesAnEditOfTheSameSizeInAFileThatWasReadInFull) {
  interrupt(lines());
  edit("in/a", "1\n5\n");
  EXPECT_EQ(sum_as_advised(lines(), "in/a has changed"), 16);
}

TEST_F(TextRestart, NoticesAFileThatIsAddedOrRemoved) {
  interrupt(lines());
  folder.write("in/c", "100\n");
  EXPECT_EQ(sum_as_advised(lines(), "in/c has been added"), 113);
  interrupt(lines());
  std::filesystem::remove(folder.path("in/b"));
  EXPECT_EQ(sum_as_advised(lines(), "in/b has been removed"), 103);
}

class PartlyReadText : public TextRestart {
 protected:
  static constexpr Number kLines = 20'000;

  /// Stops a job near the start of a file that has `last` at its end.
  void stop_early(const std::string& last) {
    folder.write("in/a", "0\n" + ones() + last + "\n");
    RemoteControl control;
    const auto stop_at_first = [&control](Number x) {
      if (x == 0) control.job().stop();
      return x;
    };
    Pipeline p(options_from({"--workers=1"}));
    lines("in/a")(p) | Map(stop_at_first) | named("Sum", Sum::globally()) |
        named("Publish", ParDo([](Number) {}).with_stable_input());
    ASSERT_EQ(control.start(p).wait_until_finish(kPatience), JobState::kStopped);
  }

  static std::string ones() {
    std::string text;
    for (Number line = 0; line < kLines; ++line) text += "1\n";
    return text;
  }

  /// Leaves the checkpoint as one of version 1 is.
  void remove_file_lists() const {
    checkpoint::Store store(folder.path("state"), false);
    checkpoint::Manifest manifest = store.latest();
    ++manifest.id;
    for (checkpoint::SavedStep& step : manifest.steps) {
      if (step.role == checkpoint::Role::kImpulse) step.parts.clear();
    }
    store.commit(manifest);
  }
};

TEST_F(PartlyReadText, GivesTheRightSumOnceABadLineIsRepaired) {
  stop_early("bad");
  ASSERT_THAT(message_of([&] { sum(lines("in/a")); }), Mentions("bad"));
  edit("in/a", "1000\n" + ones() + "7\n");
  EXPECT_EQ(sum_as_advised(lines("in/a"), "in/a has changed"), kLines + 1007);
}

TEST_F(PartlyReadText, IsCheckedEvenIfTheCheckpointListsNoFiles) {
  stop_early("bad");
  remove_file_lists();
  edit("in/a", "1000\n" + ones() + "7\n");
  EXPECT_EQ(sum_as_advised(lines("in/a"), "in/a has changed"), kLines + 1007);
}

TEST_F(PartlyReadText, IsListedOnceSuchACheckpointIsResumed) {
  stop_early("7");
  remove_file_lists();
  interrupt(lines("in/a"));
  edit("in/a", "5\n");
  EXPECT_EQ(sum_as_advised(lines("in/a"), "in/a has changed"), 5);
}

TEST_F(TextRestart, NoticesAChangeInWholeFilesAndInFilesThatTheProgramNames) {
  const auto whole = [this](Pipeline& p) {
    return p | Create({folder.path("in/b*")}) | FileIO::match_all() | FileIO::read_matches() |
           Map([](const FileContents& file) { return Number{std::stoll(std::string(file.contents.text()))}; });
  };
  interrupt(whole);
  edit("in/b", "20\n");
  EXPECT_EQ(sum_as_advised(whole, "in/b has changed"), 20);

  const auto named_files = [this](Pipeline& p) {
    return to_numbers(p | Create({FileInfo{.path = folder.path("in/b")}}) | TextIO::read_files());
  };
  interrupt(named_files);
  edit("in/b", "30\n");
  EXPECT_EQ(sum_as_advised(named_files, "in/b has changed"), 30);
}

TEST_F(TextRestart, IgnoresAFileThatWasFilteredOutButNotOneThatPassed) {
  const auto only_a = [this](Pipeline& p) {
    return to_numbers(p | FileIO::match(folder.path("in/*")) |
                      Filter([](const FileInfo& file) { return file.path.ends_with("/a"); }) | TextIO::read_files());
  };
  interrupt(only_a);
  edit("in/b", "20\n");
  EXPECT_EQ(sum(only_a), 3);
  interrupt(only_a);
  edit("in/a", "4\n2\n");
  EXPECT_EQ(sum_as_advised(only_a, "in/a has changed"), 6);
}

TEST_F(TextRestart, NoticesASecondChangeThoughTheDropIsStillOnTheCommandLine) {
  interrupt(lines(), {"--drop_state=ReadText"});
  edit("in/b", "20\n");
  EXPECT_EQ(sum(lines(), {"--drop_state=ReadText"}), 23);
}

TEST_F(TextRestart, ReadsAnotherPatternAfterTheSourceHasEnded) {
  interrupt(lines("in/a"));
  EXPECT_EQ(sum_as_advised(lines("in/b"), "in/a"), 10);
}

TEST_F(TextRestart, LosesNoInputWhenAGroupingIsDropped) {
  interrupt(lines());
  EXPECT_EQ(sum(lines(), {"--drop_state=Sum", "--drop_state=Publish"}), 13);
}

TEST_F(TextRestart, TakesInANewSourceThatFeedsAFinishedGrouping) {
  interrupt(lines());
  EXPECT_EQ(sum([this](Pipeline& p) { return PCollectionList(lines()(p), p | Create<Number>({100})) | Flatten(); }),
            113);
  interrupt(lines());
  const auto with_impulse = [this](Pipeline& p) {
    return PCollectionList(lines()(p), p | Impulse() | Map([](const Bytes&) { return Number{200}; })) | Flatten();
  };
  EXPECT_EQ(sum(with_impulse), 213);
}

TEST_F(TextRestart, GivesANewStepAllOfTheInput) {
  interrupt(lines());
  std::atomic<Number> most = 0;
  sum([&](Pipeline& p) {
    const auto numbers = lines()(p);
    numbers | Max::globally() | ParDo([&most](Number x) { most = x; });
    return numbers;
  });
  EXPECT_EQ(most, 10);
}

TEST_F(BatchRestart, NoticesThatTheProgramsOwnValuesHaveChanged) {
  interrupt([](Pipeline& p) { return p | Create<Number>({1, 2}); });
  EXPECT_EQ(sum([](Pipeline& p) { return p | Create<Number>({1, 3}); }), 4);
}

TEST_F(TextRestart, LeavesNoTemporaryFileOfTheDiscardedRun) {
  const auto copies = [this](Pipeline& p) {
    const auto numbers = lines()(p);
    numbers | Map([](Number x) { return std::to_string(x); }) | TextIO::write(folder.path("out/copy"));
    return numbers;
  };
  interrupt(copies, {"--workers=1"});
  edit("in/b", "20\n");
  EXPECT_EQ(sum_as_advised(copies, "in/b has changed"), 23);
  EXPECT_NO_THROW(folder.shell("cat out/* | sort -n | tr '\\n' , | grep -qx 1,2,20, && ! ls -a out | grep -q tmp"));
}

TEST_F(TextRestart, NeverStoresASecretThatIsInAPath) {
  folder.write("hunter2/a", "5\n");
  Pipeline p({.checkpoint_dir = folder.path("state"), .secrets = {"hunter2"}});
  lines("hunter2/*")(p) | Sum::globally() |
      ParDo([](Number) { throw std::runtime_error("crash"); }).with_stable_input();
  EXPECT_THAT(failure_of(p), Mentions("crash"));
  EXPECT_NO_THROW(folder.shell("! grep -rq hunter2 state"));
}

}  // namespace
}  // namespace millrace::test

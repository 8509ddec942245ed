#include "support/files.h"
#include "support/pipelines.h"

// Lines that wait in a checkpoint while their sink is changed.
namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;

constexpr const char* kWindow = "out-1970-01-01T00:00:00.000Z-1970-01-01T00:00:01.000Z";

class PendingLines : public ::testing::Test {
 protected:
  /// Each returns once the job has ended, with the window still open or closed.
  void stop_after(const Strings& lines, const TextIO::Write& sink) const { run(lines, sink, false); }
  void finish_with(const Strings& lines, const TextIO::Write& sink) const { run(lines, sink, true); }

  Scratch folder;

 private:
  void run(const Strings& lines, const TextIO::Write& sink, bool finishes) const {
    const Channel<std::string> channel;
    Pipeline p({.workers = 1, .checkpoint_dir = checkpoints_.root()});
    p | channel.read() | WindowInto(FixedWindows(1s)) | sink;
    for (const std::string& line : lines) channel.push(line, at(0));
    if (finishes) channel.close();
    const PipelineResult result = p.run();
    if (!finishes) result.stop();
    result.wait_until_finish();
  }

  Scratch checkpoints_;
};

TEST_F(PendingLines, KeepTheHeaderThatTheyWereMadeFor) {
  const auto sink = TextIO::write(folder.path("out"));
  stop_after({"ann,paris"}, sink.with_header("name,city"));
  finish_with({"rome,bob"}, sink.with_header("city,name"));
  EXPECT_EQ(folder.read(fmt::format("{}-00000-of-00001", kWindow)), "city,name\nrome,bob\n");
  EXPECT_EQ(folder.read(fmt::format("{}-00000-of-00001-part-00001", kWindow)), "name,city\nann,paris\n");
}

TEST_F(PendingLines, TakeANewPrefixAndSuffix) {
  stop_after({"a", std::string("\0", 1)}, TextIO::write(folder.path("before")));
  finish_with({"b"}, TextIO::write(folder.path("out")).with_suffix(".gz"));
  EXPECT_THAT(folder.names(), ElementsAre(fmt::format("{}-00000-of-00001.gz", kWindow)));
  EXPECT_NO_THROW(folder.shell("test \"$(zcat out* | tr '\\0' z | sort | xargs)\" = 'a b z'"));
}

TEST_F(PendingLines, KeepAShardThatTheSinkNoLongerHas) {
  const auto sink = TextIO::write(folder.path("out"));
  stop_after({"a", "b"}, sink.with_num_shards(2));
  finish_with({"c"}, sink.with_num_shards(1));
  EXPECT_THAT(folder.names(),
              ElementsAre(fmt::format("{}-00000-of-00001", kWindow), fmt::format("{}-00001-of-00002", kWindow)));
  EXPECT_NO_THROW(folder.shell("test \"$(sort out* | xargs)\" = 'a b c'"));
}

/// Stops a batch job once it has written some lines to one sink, and resumes it with another.
void resume_batch_with(const TextIO::Write& first, const TextIO::Write& second, const Scratch& checkpoints) {
  for (const bool stops : {true, false}) {
    Pipeline p({.workers = 1, .checkpoint_dir = checkpoints.root()});
    std::optional<PipelineResult> result;
    std::atomic<bool> has_started = false;
    const auto to_line = [&](Number number) {
      has_started.wait(false);
      if (stops && number == 10) result->stop();
      // Slowly, so that the stop comes before the end.
      if (stops && number > 10) std::this_thread::sleep_for(100us);
      return std::to_string(number);
    };
    p | GenerateSequence(1, 200'001) | Map(to_line) | (stops ? first : second);
    result = p.run();
    has_started = true;
    has_started.notify_all();
    ASSERT_EQ(result->wait_until_finish(), stops ? JobState::kStopped : JobState::kDone);
  }
}

TEST(WrittenLines, OfABatchJobTakeANewPrefix) {
  const Scratch folder;
  resume_batch_with(TextIO::write(folder.path("a/out")), TextIO::write(folder.path("b/out")), Scratch());
  EXPECT_NO_THROW(folder.shell("seq 200000 > all && sort -n b/out-* | cmp all"));
}

TEST(WrittenLines, OfABatchJobAreNotPublishedAsIfTheyWereCompressed) {
  const Scratch folder;
  const auto sink = TextIO::write(folder.path("out"));
  EXPECT_THAT(message_of([&] { resume_batch_with(sink, sink.with_suffix(".gz"), Scratch()); }),
              Mentions("suffix has changed", "Remove the checkpoint folder"));
  EXPECT_NO_THROW(folder.shell("test -z \"$(ls)\""));
}

}  // namespace
}  // namespace millrace::test

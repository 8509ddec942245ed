#include <filesystem>
#include <map>

#include "support/files.h"
#include "support/forwarding_file_system.h"
#include "support/pipelines.h"

// A sink never destroys what is not its own.
namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::Pair;

/// Each goes in the window of the second that its first digit gives.
Timestamp time_of(const std::string& line) { return at(Number{1000} * (line[0] - '0')); }

std::string name_in_second(int second, const std::string& rest = "-00000-of-00001") {
  return fmt::format("out-1970-01-01T00:00:0{}.000Z-1970-01-01T00:00:0{}.000Z{}", second, second + 1, rest);
}

/// The contents of the files that a user sees, by their paths within the folder.
std::map<std::string, std::string> visible_files(const Scratch& folder) {
  std::map<std::string, std::string> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder.root())) {
    const std::string name = entry.path().lexically_relative(folder.root());
    if (entry.is_regular_file() && !entry.path().filename().string().starts_with('.')) files[name] = folder.read(name);
  }
  return files;
}

Strings visible_lines(const Scratch& folder) {
  Strings lines;
  for (const auto& [name, contents] : visible_files(folder)) {
    std::istringstream text(contents);
    for (std::string line; std::getline(text, line);) lines.push_back(line);
  }
  return sorted(lines);
}

template <class Sink>
void run_stream(const Strings& lines, const Sink& sink, const PipelineOptions& options = {}) {
  const Channel<std::string> channel;
  Pipeline p(options);
  p | channel.read() | WindowInto(FixedWindows(1s)) | sink;
  for (const std::string& line : lines) channel.push(line, time_of(line));
  channel.close();
  p.run().wait_until_finish();
}

/// Jobs with the same `input` are runs of one job.
template <class Sink>
void run_batch(const Strings& lines, const Sink& sink, const std::string& input = "input") {
  static const Scratch inputs;
  std::string text;
  for (const std::string& line : lines) text += line + "\n";
  Pipeline p;
  p | TextIO::read(inputs.write(input, text)) | WithTimestamps(time_of) | WindowInto(FixedWindows(1s)) | sink;
  p.run().wait_until_finish();
}

TEST(Backfill, KeepsAStreamsWindowsAndReplacesItsOwn) {
  const Scratch folder;
  const auto sink = TextIO::write(folder.path("out"));
  run_stream({"5 live", "6 live"}, sink);
  run_batch({"1 first", "2 first"}, sink.with_num_shards(2));
  EXPECT_THAT(visible_lines(folder), ElementsAre("1 first", "2 first", "5 live", "6 live"));
  run_batch({"1 again"}, sink);
  EXPECT_THAT(visible_lines(folder), ElementsAre("1 again", "5 live", "6 live"));
}

TEST(Backfill, KeepsOtherBackfillsButForTheWindowsThatItWrites) {
  const Scratch folder;
  const auto sink = TextIO::write(folder.path("out"));
  run_batch({"1 monday", "2 monday"}, sink, "monday");
  run_stream({"5 live"}, sink);
  run_batch({"2 tuesday", "3 tuesday"}, sink, "tuesday");
  EXPECT_THAT(visible_lines(folder), ElementsAre("1 monday", "2 tuesday", "3 tuesday", "5 live"));
}

TEST(Backfill, OfAStreamsWindowIsRefusedUntilItsFileIsRemoved) {
  const Scratch folder;
  const auto sink = TextIO::write(folder.path("out"));
  run_stream({"5 live"}, sink);
  const auto backfill = [&] { run_batch({"4 old", "5 old"}, sink.with_num_shards(3)); };
  EXPECT_THAT(message_of(backfill), Mentions("WriteText", name_in_second(5), "another prefix", "remove"));
  EXPECT_THAT(visible_lines(folder), ElementsAre("5 live"));
  std::filesystem::remove(folder.path(name_in_second(5)));
  backfill();
  EXPECT_THAT(visible_lines(folder), ElementsAre("4 old", "5 old"));
}

TEST(Backfill, KeepsAStreamsWindowsInAPartition) {
  const Scratch folder;
  const auto last_letter = [](const std::string& line) { return line.substr(line.size() - 1); };
  const auto sink = TextIO::write(folder.path("out")).partitioned_by("tenant", last_letter);
  run_stream({"5 a", "5 b"}, sink);
  run_batch({"1 a", "1 c"}, sink);
  run_batch({"2 a", "2 c"}, sink);
  EXPECT_THAT(visible_lines(folder), ElementsAre("2 a", "2 c", "5 a", "5 b"));
}

TEST(Backfill, DoesNotClaimAStreamsFileByANameThatItOnceUsed) {
  const Scratch folder;
  const auto sink = TextIO::write(folder.path("out"));
  run_batch({"5 batch"}, sink);
  folder.shell("rm out-*");
  run_stream({"5 live"}, sink);
  run_batch({"1 batch"}, sink);
  EXPECT_THAT(visible_lines(folder), ElementsAre("1 batch", "5 live"));
}

TEST(FilesWithNoLedger, AreReplacedByAJobThatWritesAllTheirWindows) {
  const Scratch folder;
  for (const int second : {1, 2}) folder.write(name_in_second(second, "-00001-of-00002"), "earlier\n");
  run_batch({"1 new", "2 new", "3 new"}, TextIO::write(folder.path("out")));
  EXPECT_THAT(visible_lines(folder), ElementsAre("1 new", "2 new", "3 new"));
}

TEST(FilesWithNoLedger, AreOtherwiseKept) {
  const CapturedLog log;
  const Scratch folder;
  const auto sink = TextIO::write(folder.path("out"));
  folder.write(name_in_second(5), "5 live\n");
  folder.write(name_in_second(6), "6 live\n");
  EXPECT_THAT(message_of([&] { run_batch({"5 old"}, sink); }), Mentions("may be a stream's"));
  run_batch({"4 old"}, sink);
  EXPECT_THAT(visible_lines(folder), ElementsAre("4 old", "5 live", "6 live"));
  EXPECT_THAT(log.text(), Mentions("keeping the files of other windows"));
}

TEST(RestartedStream, WritesBesideItsEarlierFilesOfAWindow) {
  const Scratch folder;
  const Scratch checkpoints;
  const auto sink = TextIO::write(folder.path("out")).with_suffix(".txt");
  run_stream({"1 same"}, sink);
  run_stream({"1 same", "2 new"}, sink);
  run_stream({"1 afresh"}, sink, {.checkpoint_dir = checkpoints.root()});
  EXPECT_THAT(visible_files(folder), ElementsAre(Pair(name_in_second(1, "-00000-of-00001.txt"), "1 same\n"),
                                                 Pair(name_in_second(1, "-run-2-00000-of-00001.txt"), "1 same\n"),
                                                 Pair(name_in_second(1, "-run-3-00000-of-00001.txt"), "1 afresh\n"),
                                                 Pair(name_in_second(2, "-00000-of-00001.txt"), "2 new\n")));
}

TEST(RestartedStream, KeepsItsPanesOnceItsStateIsDropped) {
  const CapturedLog quiet;
  const Scratch folder;
  const Scratch checkpoints;
  for (const std::size_t run : {1U, 2U}) {
    const Channel<std::string> channel;
    Pipeline p(
        {.checkpoint_dir = checkpoints.root(), .checkpoint_interval = 5ms, .drop_state = Strings(run - 1, "Out")});
    p | channel.read() | WindowInto().triggering(Repeatedly(AfterCount(1))).discarding() |
        named("Out", TextIO::write(folder.path("out")));
    channel.push("line");
    const PipelineResult result = p.run();
    result.stop();
    result.wait_until_finish();
  }
  EXPECT_THAT(visible_files(folder), ElementsAre(Pair("out-global-pane-0-00000-of-00001", "line\n"),
                                                 Pair("out-global-run-2-pane-0-00000-of-00001", "line\n")));
}

/// Runs a stream with one line. `meanwhile` is called once a checkpoint holds the line's file, and before it is
/// published.
void publish_after(const Scratch& folder, const std::function<void(const std::string& temporary)>& meanwhile) {
  const Scratch checkpoints;
  bool was_called = false;
  const auto observe = [&](const std::string& change) {
    if (was_called || !change.starts_with("commit manifest-")) return;
    for (const std::string& name : folder.names()) {
      if (!name.ends_with(".tmp") || folder.read(name) != "1 mine\n") continue;
      // The file may belong to the checkpoint after this one.
      if (std::stoull(name.substr(27)) > std::stoull(change.substr(16), nullptr, 16)) continue;
      was_called = true;
      meanwhile(name);
    }
  };
  register_file_system("seen", std::make_shared<ForwardingFileSystem>("seen", observe));
  run_stream({"1 mine"}, TextIO::write(folder.path("out")), {.checkpoint_dir = "seen://" + checkpoints.root()});
  EXPECT_TRUE(was_called);
}

TEST(StreamsFile, IsNotDoubledByACopyThatACrashInterrupted) {
  const Scratch folder;
  publish_after(folder, [&](const std::string& temporary) { folder.write(name_in_second(1), folder.read(temporary)); });
  EXPECT_THAT(visible_lines(folder), ElementsAre("1 mine"));
  EXPECT_NO_THROW(folder.shell("! ls -A | grep -q tmp$"));
}

TEST(StreamsFile, GoesBesideOneThatAnotherJobPublishedMeanwhile) {
  const Scratch folder;
  publish_after(folder, [&](const std::string&) { folder.write(name_in_second(1), "1 hers\n"); });
  EXPECT_THAT(visible_lines(folder), ElementsAre("1 hers", "1 mine"));
}

TEST(StreamsFile, WithoutCheckpointsGoesBesideAnotherJobsOfTheSameLines) {
  const Scratch folder;
  // The ledger is made after the file's name has been chosen, and just before the file is published.
  const auto observe = [&](const std::string& change) {
    if (change.ends_with(".ledger")) folder.write(name_in_second(1), "1 same\n");
  };
  register_file_system("seen", std::make_shared<ForwardingFileSystem>("seen", observe));
  run_stream({"1 same"}, TextIO::write("seen://" + folder.path("out")));
  EXPECT_THAT(visible_lines(folder), ElementsAre("1 same", "1 same"));
}

TEST(RestartedDStream, SavesBesideAnEarlierBatchOfTheSameTime) {
  const Scratch folder;
  for (const Strings& batch : {Strings{"same"}, Strings{"same"}, Strings{}}) {
    StreamingContext ssc({}, 24h * 365 * 1000);
    ssc.queue_stream<std::string>({batch}).save_as_text_files(folder.path("lines"));
    ssc.start();
    ssc.stop();
  }
  EXPECT_THAT(visible_lines(folder), ElementsAre("same", "same"));
  EXPECT_NO_THROW(folder.shell("test \"$(LC_ALL=C ls -A lines-* | xargs)\" = '_SUCCESS part-00000 part-00001'"));
}

TEST(ResumedDStream, SavesARepeatedBatchOnce) {
  const Scratch folder;
  const Scratch checkpoints;
  for (const bool fails : {true, false}) {
    StreamingContext ssc({.checkpoint_dir = checkpoints.root()}, 20ms);
    const auto lines = ssc.queue_stream<std::string>({{"once"}});
    lines.save_as_text_files(folder.path("lines"));
    lines.foreach_rdd([fails](const Rdd<std::string>&) {
      if (fails) throw std::runtime_error("crashed");
    });
    ssc.start();
    EXPECT_THAT(message_of([&] { ssc.stop(); }), Mentions(fails ? "crashed" : "nothing was thrown"));
  }
  EXPECT_THAT(visible_lines(folder), ElementsAre("once"));
}

class OwnInput : public ::testing::Test {
 protected:
  OwnInput() {
    folder.write("in/part-00000-of-00002", "a\n");
    folder.write("in/part-00001-of-00002", "b\n");
    folder.shell("ln -s in link && mkdir links && ln -s ../in/part-00001-of-00002 links/b");
  }

  void expect_refusal(Pipeline& p) const {
    EXPECT_THAT(failure_of(p), Mentions("WriteText", "which this job reads", "another prefix"));
    EXPECT_NO_THROW(folder.shell("test \"$(cat in/* | xargs)\" = 'a b' && test $(ls -A in | wc -l) = 2"));
  }

  Scratch folder;
};

TEST_F(OwnInput, IsKeptHoweverItIsSpelt) {
  const std::string relative = std::filesystem::relative(folder.path("in/part"));
  for (const std::string& input : {folder.path("in/part-*"), folder.path("link/*"), folder.path("links/b")}) {
    for (const std::string& output :
         {folder.path("in/part"), "file://" + folder.path("link//part"), folder.path("new/../link/./part"), relative}) {
      SCOPED_TRACE(fmt::format("{} to {}", input, output));
      Pipeline p;
      p | TextIO::read(input) | TextIO::write(output);
      expect_refusal(p);
    }
  }
}

TEST_F(OwnInput, IsKeptWhenTheJobChoosesItAsItRuns) {
  Pipeline p;
  p | Create({"x"}) | TextIO::write(folder.path("in/part"));
  p | Create({folder.path("link/*")}) | FileIO::match_all() | FileIO::read_matches();
  expect_refusal(p);
}

TEST_F(OwnInput, IsKeptByAJobWithCheckpointsOrFolders) {
  const Scratch checkpoints;
  Pipeline p({.checkpoint_dir = checkpoints.root(), .checkpoint_interval = 1h});
  p | TextIO::read(folder.path("in/*")) |
      TextIO::write(folder.path("part")).to_folder([](const auto&) { return "in"; });
  expect_refusal(p);
}

TEST_F(OwnInput, MayLieBesideTheOutput) {
  folder.write("in/copy-00000-of-00007", "earlier\n");
  Pipeline rerun;
  const auto is_part = [](const FileInfo& file) { return file.path.find("/part-") != std::string::npos; };
  rerun | FileIO::match(folder.path("in/*")) | Filter(is_part) | TextIO::read_files() |
      TextIO::write(folder.path("in/copy"));
  rerun.run().wait_until_finish();
  EXPECT_NO_THROW(folder.shell("test \"$(sort in/copy-* | xargs)\" = 'a b'"));
}

TEST_F(OwnInput, TwoSinksCannotShareAPrefixByALink) {
  Pipeline p;
  const auto lines = p | Create({"x"});
  lines | TextIO::write(folder.path("in/out"));
  EXPECT_THAT(message_of([&] { lines | TextIO::write(folder.path("link/out")); }), Mentions("already uses"));
}

}  // namespace
}  // namespace millrace::test

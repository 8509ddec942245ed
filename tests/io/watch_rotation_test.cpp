#include <filesystem>
#include <fstream>
#include <random>

#include "support/files.h"
#include "support/forwarding_file_system.h"
#include "support/inbox.h"

namespace millrace::test {
namespace {

using ::testing::ElementsAre;
using ::testing::ElementsAreArray;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using namespace std::chrono_literals;

/// A job with checkpoints that watches the folder `in`, and can be stopped and started again.
class WatchedLog : public ::testing::Test {
 protected:
  void SetUp() override { folder.shell("mkdir in"); }

  void start(const std::string& pattern = "*", const std::string& scheme = "") {
    job_.reset();
    pipeline_.emplace(PipelineOptions{.checkpoint_dir = folder.path("state")});
    *pipeline_ |
        TextIO::read(scheme + folder.path("in/" + pattern))
            .with_encoding(encoding)
            .watch_for_new_files({.interval = 2ms}) |
        lines_.sink();
    job_ = std::make_unique<PipelineResult>(pipeline_->run());
  }

  void stop() {
    job_->stop();
    EXPECT_EQ(job_->wait_until_finish(kPatience), JobState::kStopped);
    job_.reset();
    pipeline_.reset();
  }

  std::string failure() {
    return message_of<PipelineError>([this] { job_->wait_until_finish(kPatience); });
  }

  bool is_running() const { return job_ != nullptr; }

  void append(const std::string& name, std::string_view text) const {
    std::ofstream(folder.path("in/" + name), std::ios::app | std::ios::binary) << text;
  }

  void run(const std::string& command) const { folder.shell("cd in && " + command); }

  /// The lines so far, once the job has looked at the files several times more. A line in a new file proves a look.
  Strings settled_lines() {
    for (int look = 0; look < 5; ++look) {
      const std::string marker = fmt::format("marker{}", ++markers_);
      append(marker + ".log", marker + "\n");
      eventually([&] {
        job_->wait_until_finish(0ms);
        return std::ranges::count(lines_.contents(), marker) != 0;
      });
    }
    Strings lines = lines_.contents();
    std::erase_if(lines, [](const std::string& line) { return line.starts_with("marker"); });
    return sorted(lines);
  }

  const Scratch folder;
  CapturedLog log;
  std::string encoding = kUtf8;

 private:
  Inbox<std::string> lines_;
  std::optional<Pipeline> pipeline_;
  std::unique_ptr<PipelineResult> job_;
  int markers_ = 0;
};

TEST_F(WatchedLog, ThatIsReplacedByALongerOneIsReadFromItsStart) {
  append("app.log", "a\n");
  start();
  settled_lines();
  run("printf 'b\\nc\\nd\\n' > .new && mv .new app.log");
  EXPECT_THAT(settled_lines(), ElementsAre("a", "b", "c", "d"));
  stop();
  run("printf 'e\\nf\\ng\\nh\\n' > app.log");
  start();
  EXPECT_THAT(settled_lines(), ElementsAre("a", "b", "c", "d", "e", "f", "g", "h"));
}

TEST_F(WatchedLog, ThatIsRewrittenAtTheSameSizeIsReadAgain) {
  append("app.log", "a\n");
  start();
  settled_lines();
  stop();
  run("printf 'b\\n' > app.log && touch -d '1 minute' app.log");
  start();
  EXPECT_THAT(settled_lines(), ElementsAre("a", "b"));
}

TEST_F(WatchedLog, ThatIsReplacedByALongerVersionOfItselfGoesOn) {
  append("app.log", "a\n");
  start();
  settled_lines();
  run("printf 'a\\nb\\n' > .new && mv .new app.log");
  EXPECT_THAT(settled_lines(), ElementsAre("a", "b"));
}

TEST_F(WatchedLog, IsDecompressedWhateverItsName) {
  append("app.log", "a\n");
  start();
  settled_lines();
  run("echo b >> app.log && mv app.log app.log.1 && echo c > app.log && bzip2 app.log.1");
  run("seq 5000 | sed 's/.*/d/' | gzip > .new && mv .new other");
  Strings expected{"a", "b", "c"};
  expected.resize(5003, "d");
  EXPECT_TRUE(settled_lines() == expected);
}

TEST_F(WatchedLog, WaitsForTheRestOfACharacter) {
  append("app.log", "a\ncaf\xC3");
  start();
  EXPECT_THAT(settled_lines(), ElementsAre("a"));
  append("app.log", "\xA9\n");
  EXPECT_THAT(settled_lines(), ElementsAre("a", "café"));
}

TEST_F(WatchedLog, ThatIsNotUtf8GoesOnFromItsPlaceOnceItsEncodingIsGiven) {
  append("app.log", "é\n");
  start();
  settled_lines();
  stop();
  append("app.log", "caf\xE9\n");
  start();
  EXPECT_THAT(failure(), Mentions("app.log, line 2: the text is not UTF-8"));
  encoding = "windows-1252";
  start();
  EXPECT_THAT(settled_lines(), ElementsAre("café", "é"));
}

TEST_F(WatchedLog, ThatIsRenamedAndCompressedCountsOnce) {
  append("app.log", "a\n");
  start();
  settled_lines();
  run("mv app.log app.log.1 && echo b >> app.log.1 && echo c > app.log");
  EXPECT_THAT(settled_lines(), ElementsAre("a", "b", "c"));
  run("gzip --keep app.log.1");
  EXPECT_THAT(settled_lines(), ElementsAre("a", "b", "c"));
  run("rm app.log.1 && mv app.log.1.gz app.log.2.gz");
  EXPECT_THAT(settled_lines(), ElementsAre("a", "b", "c"));
}

TEST_F(WatchedLog, ThatIsRotatedOutOfThePatternWhileTheJobIsStoppedIsReadToItsEnd) {
  run("echo old > app.log.3 && touch -d '1 hour ago' app.log.3 && echo a > app.log && touch -d '1 minute ago' app.log");
  start("*.log");
  settled_lines();
  stop();
  run("echo b >> app.log && gzip -c app.log > app.log.2.gz && rm app.log && echo c > app.log.1 && echo d > app.log");
  start("*.log");
  EXPECT_THAT(settled_lines(), ElementsAre("a", "b", "c", "d"));
}

TEST_F(WatchedLog, ThatIsCopiedAndTruncatedInTheMiddleOfALineKeepsTheLine) {
  append("app.log", "a\nbe");
  start();
  settled_lines();
  run("cp app.log app.log.1");
  EXPECT_THAT(settled_lines(), ElementsAre("a"));
  run(": > app.log && printf 'gun\\nc\\n' >> app.log");
  EXPECT_THAT(settled_lines(), ElementsAre("a", "begun", "c"));
}

TEST_F(WatchedLog, ThatIsTruncatedAndThenRenamedWhileTheJobIsStoppedKeepsTheLine) {
  run("printf 'a\\nbe' > app.log && touch -d '1 minute ago' app.log");
  start("*.log");
  settled_lines();
  stop();
  run("cp app.log app.log.2 && printf 'gun\\n' > app.log && mv app.log app.log.1 && echo c > app.log");
  start("*.log");
  EXPECT_THAT(settled_lines(), ElementsAre("a", "begun", "c"));
}

TEST_F(WatchedLog, ThatGrewBetweenItsCopyAndItsTruncationCountsOnce) {
  append("app.log", "a\n");
  start();
  settled_lines();
  run("cp app.log app.log.1 && echo b >> app.log");
  settled_lines();
  run("echo c > app.log");
  EXPECT_THAT(settled_lines(), ElementsAre("a", "b", "c"));
  run("gzip app.log.1");
  EXPECT_THAT(settled_lines(), ElementsAre("a", "b", "c"));
}

/// Runs a command once, just after it has first described a file, as another process might.
class RacingFileSystem final : public ForwardingFileSystem {
 public:
  RacingFileSystem(std::string name, std::function<void()> race)
      : ForwardingFileSystem("racing", [](const std::string&) {}), name_(std::move(name)), race_(std::move(race)) {}

  std::optional<FileInfo> stat(const std::string& path) override {
    std::optional<FileInfo> info = ForwardingFileSystem::stat(path);
    if (info) info->path = path;
    if (info && path.ends_with(name_) && race_) std::exchange(race_, nullptr)();
    return info;
  }

 private:
  std::string name_;
  std::function<void()> race_;
};

TEST_F(WatchedLog, WhoseCopyIsFirstSeenEmptyCountsOnce) {
  register_file_system("racing",
                       std::make_shared<RacingFileSystem>("app.log.1", [this] { run("cat app.log > app.log.1"); }));
  append("app.log", "a\n");
  start("*", "racing://");
  settled_lines();
  run(": > app.log.1");
  settled_lines();
  run("echo b > app.log");
  EXPECT_THAT(settled_lines(), ElementsAre("a", "b"));
}

TEST_F(WatchedLog, KeepsAFragmentUntilItsWriterEndsIt) {
  append("app.log", "a\r\nbe");
  start();
  EXPECT_THAT(settled_lines(), ElementsAre("a"));
  stop();
  EXPECT_THAT(log.text(), HasSubstr("app.log has no ending"));
  start();
  append("app.log", "gun\r");
  EXPECT_THAT(settled_lines(), ElementsAre("a"));
  append("app.log", "\nlast");
  EXPECT_THAT(settled_lines(), ElementsAre("a", "begun"));
  run("mv app.log app.log.1 && echo next > app.log");
  EXPECT_THAT(settled_lines(), ElementsAre("a", "begun", "last", "next"));
}

TEST_F(WatchedLog, WaitsForTheRestOfACompressedFile) {
  run("seq 1000 | gzip > .whole && head -c 900 .whole > a.gz");
  start();
  EXPECT_LT(settled_lines().size(), 1000U);
  run("tail -c +901 .whole >> a.gz");
  Strings numbers;
  for (int number = 1; number <= 1000; ++number) numbers.push_back(std::to_string(number));
  EXPECT_THAT(settled_lines(), ElementsAreArray(sorted(numbers)));
}

TEST_F(WatchedLog, CountsLikeFilesApartAndLinksOnce) {
  run("echo up > host1.log && echo up > host2.log && echo x > host3.log && ln -s host3.log current.log");
  start();
  EXPECT_THAT(settled_lines(), ElementsAre("up", "up", "x"));
}

TEST_F(WatchedLog, KeepsItsPlaceWhenItsFolderGoesAndComesBack) {
  append("app.log", "a\n");
  start();
  settled_lines();
  folder.shell("mv in/app.log away");
  settled_lines();
  folder.shell("echo b >> away && mv away in/app.log");
  EXPECT_THAT(settled_lines(), ElementsAre("a", "b"));
}

TEST_F(WatchedLog, SaysWhenUnreadTextIsDestroyed) {
  append("app.log", "a\nunended");
  start();
  settled_lines();
  run("rm app.log");
  settled_lines();
  stop();
  EXPECT_THAT(log.text(), HasSubstr("app.log was removed or replaced when only its first 2 bytes had been read"));
}

TEST_F(WatchedLog, KeepsItsPlaceWhenThePatternChanges) {
  run("echo a > a.log && echo b > b.txt");
  for (const auto& [pattern, expected] : std::vector<std::pair<std::string, Strings>>{
           {"*.log", {"a"}}, {"*", {"a", "b"}}, {"m*", {"a", "b"}}, {"./*", {"a", "b"}}}) {
    start(pattern);
    EXPECT_EQ(settled_lines(), expected) << pattern;
    stop();
  }
}

/// Does what a logger and logrotate do, at random and with no regard for the job.
class RandomRotation : public WatchedLog, public ::testing::WithParamInterface<std::uint64_t> {
 protected:
  void write_some() {
    for (auto count = chance() % 60; count > 0; --count) {
      written.push_back(fmt::format("{:x} {}", chance() >> (chance() % 40), written.size()));
      buffered += written.back() + "\n";
    }
    flush(chance() % (buffered.size() + 1));
  }

  void flush(std::size_t bytes) {
    append("app.log", buffered.substr(0, bytes));
    buffered.erase(0, bytes);
  }

  void rotate() {
    const std::string name = fmt::format("app.log-{:04}", ++rotations);
    if (copies) {
      run(fmt::format("cp app.log {} && : > app.log", name));
    } else {
      flush(buffered.size());
      run(fmt::format("mv app.log {} && : > app.log", name));
    }
    const bool compresses = chance() % 3 == 0;
    // Only a soak piles rotations on one another within the milliseconds that a look takes.
    const bool is_paced = random_cases(1) == 1 && is_running();
    if (is_paced) settled_lines();
    if (compresses) run("gzip " + name);
    if (is_paced) settled_lines();
  }

  std::mt19937_64 chance{GetParam()};
  const bool copies = GetParam() % 2 == 0;
  Strings written;
  std::string buffered;
  int rotations = 0;
};

TEST_P(RandomRotation, CountsEveryLineOnce) {
  const std::string pattern = GetParam() % 4 < 2 ? "*" : "*.log";
  append("app.log", "");
  start(pattern);
  settled_lines();
  for (int step = 0; step < 30; ++step) {
    write_some();
    const auto action = chance() % 10;
    if (action < 3) rotate();
    if (action == 3 && is_running()) settled_lines();
    if (action == 4 && is_running()) stop();
    if (action > 7 && !is_running()) start(pattern);
  }
  flush(buffered.size());
  if (!is_running()) start(pattern);
  Strings difference;
  // Copies are read one after the other, with a look between.
  for (int rotation = 0; rotation < rotations; rotation += 2) settled_lines();
  const Strings read = settled_lines();
  std::ranges::set_symmetric_difference(read, sorted(written), std::back_inserter(difference));
  EXPECT_THAT(difference, IsEmpty()) << read.size() << " were read of " << written.size() << "\n" << log.text();
  if (HasFailure()) run("ls -l --full-time app*");
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomRotation, ::testing::Range<std::uint64_t>(0, random_cases(8)));

}  // namespace
}  // namespace millrace::test

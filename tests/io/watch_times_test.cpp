#include <filesystem>
#include <fstream>

#include "support/files.h"
#include "support/inbox.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

constexpr Number kStart = 1'600'000'000'000;
constexpr Number kYear = 365LL * 86'400'000;

Timestamp time_of_line(std::string_view line) { return at(std::stoll(std::string(line))); }

/// Lines that are their own times, a second apart.
std::string seconds(Number first, Number end) {
  std::string text;
  for (Number second = first; second < end; ++second) text += fmt::format("{}\n", kStart + 1000 * second);
  return text;
}

class TimedFiles : public ::testing::Test {
 protected:
  void start(std::size_t workers = 2) {
    pipeline_.emplace(PipelineOptions{.workers = workers, .checkpoint_dir = folder.path("state")});
    const auto lines =
        *pipeline_ | TextIO::read(folder.path("in/*")).watch_for_new_files({.interval = 2ms, .time_of = time_of_line});
    lines | read.sink();
    lines | WindowInto(FixedWindows(10s)) | Count::globally().without_defaults() | counts.sink();
    job_ = std::make_unique<PipelineResult>(pipeline_->run());
  }

  void append(const std::string& name, std::string_view text) const {
    std::filesystem::create_directories(folder.path("in"));
    std::ofstream(folder.path("in/" + name), std::ios::app) << text;
  }

  void stop() {
    job_->stop();
    job_->wait_until_finish(kPatience);
  }

  /// How many of that many lines were counted in their windows.
  Number counted_of(std::size_t lines) {
    read.await(lines);
    job_->drain();
    job_->wait_until_finish(kPatience);
    Number total = 0;
    for (const Number count : counts.contents()) total += count;
    return total;
  }

  const Scratch folder;
  Inbox<std::string> read;
  Inbox<Number> counts;

 private:
  std::optional<Pipeline> pipeline_;
  std::unique_ptr<PipelineResult> job_;
};

TEST_F(TimedFiles, OfSeveralHostsAreReadInStepWhateverTheirNames) {
  constexpr Number kSeconds = 10'000;
  for (const char* host : {"a", "b", "c"}) {
    append(fmt::format("{}-first.log", host), seconds(kSeconds, 2 * kSeconds));
    append(fmt::format("{}-second.log", host), seconds(0, kSeconds));
  }
  start();
  EXPECT_EQ(counted_of(6 * kSeconds), 6 * kSeconds);
  Timestamp latest = kMinTimestamp;
  Duration disorder{};
  for (const std::string& line : read.contents()) {
    latest = std::max(latest, time_of_line(line));
    disorder = std::max(disorder, latest - time_of_line(line));
  }
  EXPECT_LT(disorder, 10s);
}

TEST_F(TimedFiles, ThatOverlapInTheirHundredsAreReadWithFewOpen) {
  constexpr Number kFiles = 300;
  for (Number file = 0; file < kFiles; ++file) append(std::to_string(file), seconds(0, 100));
  const auto open_files = [] { return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}); };
  const auto before = open_files();
  auto most = before;
  start();
  eventually([&] {
    most = std::max(most, open_files());
    return read.size() >= 100 * kFiles;
  });
  EXPECT_EQ(counted_of(100 * kFiles), 100 * kFiles);
  EXPECT_LT(most - before, 100);
}

TEST_F(TimedFiles, WaitForAQuietFile) {
  append("slow.log", seconds(0, 15));
  append("fast.log", seconds(0, 100));
  start();
  read.await(115);
  counts.await(1);
  append("slow.log", seconds(15, 100));
  EXPECT_EQ(counted_of(200), 200);
}

TEST_F(TimedFiles, StopWaitingForOneThatWasRotated) {
  append("app.log", seconds(0, 15));
  start();
  counts.await(1);
  folder.shell("mv in/app.log in/app.log.1");
  append("app.log", seconds(15, 35));
  EXPECT_EQ(counts.await(3), (std::vector<Number>{10, 10, 10}));
}

TEST_F(TimedFiles, DoNotWaitForOneThatWasRotatedBeforeTheJobBegan) {
  append("app.log.1", seconds(0, 15));
  append("app.log", seconds(15, 35));
  start();
  EXPECT_EQ(counts.await(3), (std::vector<Number>{10, 10, 10}));
}

class WrongTime : public TimedFiles, public ::testing::WithParamInterface<std::string> {};

TEST_P(WrongTime, MakesNoLineLateEvenAcrossARestart) {
  const auto wrong = static_cast<std::size_t>(std::ranges::count(GetParam(), '\n'));
  append("app.log", seconds(0, 15) + GetParam());
  start();
  counts.await(1);
  read.await(15 + wrong);
  stop();
  start();
  append("app.log", seconds(15, 50));
  EXPECT_EQ(counted_of(50 + wrong), static_cast<Number>(50 + wrong));
}

INSTANTIATE_TEST_SUITE_P(Lines, WrongTime,
                         ::testing::Values(fmt::format("{}\n", kStart + 500 * kYear),
                                           fmt::format("{0}\n{0}\n{0}\n", kStart + 500 * kYear),
                                           fmt::format("{}\n", kStart + kYear), fmt::format("{}\n", kStart + 600'000)),
                         [](const auto& each) { return std::to_string(each.index); });

TEST_F(TimedFiles, BelieveNoFirstLineAlone) {
  append("app.log", fmt::format("{}\n", kStart + kYear));
  start();
  read.await(1);
  stop();
  start();
  append("app.log", seconds(0, 50));
  EXPECT_EQ(counted_of(51), 51);
}

TEST_F(TimedFiles, FollowAJumpThatASecondLineConfirms) {
  append("app.log", seconds(0, 5) + seconds(100'000, 100'002));
  start();
  EXPECT_EQ(counts.await(1), std::vector<Number>{5});
}

}  // namespace
}  // namespace millrace::test

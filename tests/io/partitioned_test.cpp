#include <map>
#include <numeric>
#include <random>

#include "millrace/base/mutex.h"
#include "support/files.h"
#include "support/inbox.h"

namespace millrace::test {
namespace {

using ::testing::ElementsAre;
using namespace std::chrono_literals;
using Progress = PartStatus::Progress;

/// Parts in memory, whose records are their own times.
class Logs {
 public:
  using Record = Number;
  using Position = std::size_t;

  void add(const std::string& part, const std::vector<Number>& times) const {
    const detail::Lock lock(state_->mutex);
    std::ranges::copy(times, std::back_inserter(state_->parts[part].times));
  }

  void set_status_at_end(const std::string& part, const PartStatus& status) const {
    const detail::Lock lock(state_->mutex);
    state_->parts[part].at_end = status;
  }

  /// Returns once the part has been asked for records that often more.
  void await_polls(const std::string& part, int count) const {
    const auto polls = [&] {
      const detail::Lock lock(state_->mutex);
      return state_->parts[part].polls;
    };
    eventually([&, enough = polls() + count] { return polls() >= enough; });
  }

  Strings list_parts() const {
    const detail::Lock lock(state_->mutex);
    Strings names;
    for (const auto& [name, part] : state_->parts) names.push_back(name);
    return names;
  }

  PartStatus read(const std::string& name, Position& position, PartOutput<Record>& out) const {
    detail::Lock lock(state_->mutex);
    ++state_->parts[name].polls;
    const Log part = state_->parts[name];
    lock.unlock();
    while (position < part.times.size()) {
      const Number time = part.times[position++];
      if (!out.emit_at(at(time), time)) return {Progress::kBehind};
    }
    return part.at_end;
  }

 private:
  struct Log {
    std::vector<Number> times;
    PartStatus at_end{Progress::kCaughtUp};
    int polls = 0;
  };

  struct State {
    detail::Mutex mutex;
    std::map<std::string, Log> parts;
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

class Partitioned : public ::testing::Test {
 protected:
  /// Counts records in windows of a second.
  PipelineResult start(PartitionedOptions options = {}, const PipelineOptions& engine = {}) {
    options.poll_interval = 2ms;
    pipeline_.emplace(engine);
    *pipeline_ | ReadPartitioned(logs, options) | WindowInto(FixedWindows(1s)) | Count::globally().without_defaults() |
        counts.sink();
    return pipeline_->run();
  }

  Logs logs;
  Inbox<Number> counts;

 private:
  std::optional<Pipeline> pipeline_;
};

TEST_F(Partitioned, WatermarkIsTheSlowestPartsAndNamesIt) {
  logs.add("fast", {100, 1100, 9000, 9100});
  logs.add("slow", {200, 1200});
  const PipelineResult job = start();
  EXPECT_THAT(counts.await(1), ElementsAre(2));
  eventually([&] {
    return std::ranges::any_of(job.metrics().parts, [](const auto& part) {
      return part.name == "slow" && part.value.holds_watermark_at == at(1200) &&
             part.value.reason.find("idle_after") != std::string::npos;
    });
  });
  logs.add("slow", {1300, 1400, 9000});
  EXPECT_THAT(counts.await(2), ElementsAre(2, 4));
}

TEST_F(Partitioned, IdlePartsLetTimePassAndThenGoOnAtTheClocksPace) {
  logs.add("busy", {100, 1800, 1900});
  logs.add("empty", {});
  start({.idle_after = 20ms});
  EXPECT_THAT(counts.await(2), ElementsAre(1, 2));
}

TEST_F(Partitioned, PartOfUnknownStateIsNeverIdle) {
  logs.add("busy", {100, 5000, 5100});
  logs.add("unreachable", {100, 200});
  logs.set_status_at_end("unreachable", {Progress::kUnknown});
  start({.idle_after = 1ms});
  logs.await_polls("unreachable", 30);
  logs.add("unreachable", {300});
  logs.set_status_at_end("unreachable", {Progress::kCaughtUp});
  EXPECT_EQ(counts.await(1).back(), 4);
}

TEST_F(Partitioned, ServersWordMovesAQuietPartAndAnEndedPartHoldsNothing) {
  logs.add("stamped", {100});
  logs.add("ended", {200});
  logs.set_status_at_end("ended", {Progress::kEnded});
  logs.set_status_at_end("stamped",
                         {.progress = Progress::kCaughtUp, .reached = at(1000), .is_stamped_by_server = true});
  start();
  EXPECT_THAT(counts.await(1), ElementsAre(2));
}

TEST_F(Partitioned, ProducerWithAFastClockClosesWindowsAsOursReachesThem) {
  const Timestamp window = floor_to(wall_time(), 1s) + 1s;
  const Number first = milliseconds_of(window);
  logs.add("fast clock", {first + 900, first + 1001, first + 1002});
  start();
  EXPECT_THAT(counts.await(1), ElementsAre(1));
  EXPECT_GE(wall_time(), window + 1s - 10ms);
}

TEST_F(Partitioned, RandomLagsOutliersAndRestartsMakeNothingLate) {
  for (std::uint64_t seed = 0; seed < random_cases(4); ++seed) {
    const Scratch folder;
    std::mt19937_64 chance(seed);
    const Strings parts{"a", "b", "c", "d", "e"};
    std::map<std::string, Number> times;
    logs = {};
    for (const std::string& part : parts) logs.add(part, {});
    const std::size_t earlier_counts = counts.size();
    Number added = 0;
    for (int run = 0; run < 4; ++run) {
      const PipelineResult job = start({.max_out_of_order = 300ms, .readers = 1 + seed % 7},
                                       {.workers = 1 + chance() % 3, .checkpoint_dir = folder.path("state")});
      for (int burst = 0; burst < 10; ++burst) {
        const std::string& part = parts[chance() % parts.size()];
        if (chance() % 4 == 0) {
          logs.add(part, {times[part] + 100'000 + static_cast<Number>(chance() % 10'000'000'000'000)});
          ++added;
          logs.await_polls(part, 2);
        }
        for (auto count = 1 + chance() % 40; count > 0; --count, ++added) {
          times[part] += static_cast<Number>(chance() % 500);
          logs.add(part, {times[part] - static_cast<Number>(chance() % 300)});
        }
        logs.await_polls(part, 2);
      }
      if (run == 3) job.drain();
      else job.stop();
      job.wait_until_finish(kPatience);
    }
    const std::vector<Number> all = counts.contents();
    EXPECT_EQ(std::accumulate(all.begin() + static_cast<std::ptrdiff_t>(earlier_counts), all.end(), Number{0}), added)
        << "seed " << seed;
  }
}

TEST(WholeFiles, HoldNothingOnceReadAndNeedNoLastEnding) {
  const Scratch folder;
  Inbox<Number> counts;
  Pipeline p;
  const auto time_of = [](std::string_view line) { return at(std::stoll(std::string(line))); };
  p |
      TextIO::read(folder.path("*"))
          .watch_for_new_files({.interval = 2ms, .time_of = time_of, .files_arrive_whole = true}) |
      WindowInto(FixedWindows(1h)) | Count::globally().without_defaults() | counts.sink();
  p.run();
  // Each has one line, an hour after the one before, so only the next file can confirm it.
  for (int hour = 0; hour < 4; ++hour)
    folder.shell(fmt::format("printf {} > .new && mv .new {}", 3'600'000 * hour, hour));
  EXPECT_THAT(counts.await(2), ElementsAre(1, 1));
}

}  // namespace
}  // namespace millrace::test

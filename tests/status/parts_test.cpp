// The parts of a job's status that go by time or by chance, which a test of a whole job would have to wait long for.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "engine/job/hot_key_sampler.h"
#include "metrics/cells.h"
#include "status/page_data.h"
#include "status/prometheus.h"
#include "status/recorder.h"

namespace millrace {
namespace {

using namespace std::chrono_literals;
using detail::MetricCells;
using engine::SteadyTime;
using runner::Seconds;
using testing::HasSubstr;
using testing::Not;

void record(MetricCells& cells, const std::vector<std::int64_t>& values) {
  const detail::MetricScope scope(cells);
  const Distribution sizes("test", "sizes");
  for (const std::int64_t value : values) sizes.update(value);
}

TEST(Percentiles, AreWithinAThirtySecondOfTheSortedValuesOverThreadsAndCalls) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  std::vector<std::int64_t> all{std::numeric_limits<std::int64_t>::min(), std::numeric_limits<std::int64_t>::max(), 0};
  MetricCells worker;
  MetricCells other_worker;
  MetricCells call;
  record(worker, all);
  for (int round = 0; round < 300; ++round) {
    std::vector<std::int64_t> some(10);
    for (std::int64_t& value : some) value = static_cast<std::int64_t>(random()) >> (random() % 64);
    all.insert(all.end(), some.begin(), some.end());
    record(round % 2 == 0 ? worker : call, some);
    call.move_to(other_worker);
  }
  MetricResults results;
  detail::Histograms histograms;
  MetricCells::report("Step", std::array<const MetricCells*, 3>{&worker, &other_worker, &call}, results, &histograms);
  const detail::Histogram& histogram = histograms.at({"Step", "test", "sizes"});

  std::ranges::sort(all);
  ASSERT_EQ(histogram.count(), std::ssize(all));
  for (std::size_t percent = 0; percent <= 100; ++percent) {
    const std::size_t rank = std::max<std::size_t>(((percent * all.size()) + 99) / 100, 1);
    const auto exact = static_cast<double>(all[rank - 1]);
    EXPECT_NEAR(static_cast<double>(histogram.percentile(static_cast<double>(percent))), exact, std::abs(exact) / 32)
        << percent;
  }
}

class HotKeys : public testing::Test {
 protected:
  using Pair = KV<std::int64_t, std::int64_t>;

  /// Of each ten rows, the first `tenths` have the key `hot`, and the others have keys of their own.
  void send(std::int64_t hot, int tenths, int batches, std::size_t batch_rows) {
    for (int batch = 0; batch < batches; ++batch) {
      stage::Values pairs(detail::element_type<Pair>());
      pairs.reserve(batch_rows);
      for (; pairs.size() < batch_rows; ++row_) pairs.emplace<Pair>(row_ % 10 < tenths ? hot : row_, 0);
      sampler_.sample(pairs, random_);
    }
  }

  void expect_only(SteadyTime now, const std::string& key, double share) {
    const std::vector<runner::HotKey> hot = sampler_.report(now);
    ASSERT_EQ(hot.size(), 1);
    EXPECT_EQ(hot[0].text, key);
    EXPECT_NEAR(hot[0].share, share, 0.05);
  }

  const stage::TypedKeyCodec<std::int64_t, std::int64_t> keys_{};
  engine::HotKeySampler sampler_{keys_, true};
  std::minstd_rand random_;  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  std::int64_t row_ = 0;
  const SteadyTime start_ = std::chrono::steady_clock::now();
};

TEST_F(HotKeys, AreNotFoundInFewRowsOrInEvenOnes) {
  send(-1, 10, 1, 50);
  EXPECT_THAT(sampler_.report(start_), testing::IsEmpty());
  send(-1, 0, 100, 1000);
  EXPECT_THAT(sampler_.report(start_), testing::IsEmpty());
}

TEST_F(HotKeys, CountRowsAlikeInSmallAndLargeBatchesEarlyAndLate) {
  send(-1, 8, 50'000, 1);
  send(-1, 0, 50, 1000);
  expect_only(start_, "-1", 0.4);
}

TEST_F(HotKeys, FollowAChangeButOutlastTheEndOfTheInput) {
  send(-1, 3, 100, 1000);
  expect_only(start_ + 31s, "-1", 0.3);
  send(-2, 6, 5, 1000);
  expect_only(start_ + 62s, "-2", 0.6);
  expect_only(start_ + 1h, "-2", 0.6);
}

/// A job of no steps, whose status the test sets.
class ScriptedJob final : public runner::Job {
 public:
  JobState wait(std::optional<std::chrono::milliseconds>) override { return JobState::kRunning; }
  bool cancel() override { return false; }
  void stop() override {}
  void drain() override {}
  void shut_down() override {}
  PipelineError error() const override { return PipelineError({}); }
  MetricResults metrics() const override { return now.metrics; }
  const void* collected(graph::StepId) const override { return nullptr; }
  runner::JobStatus status() const override { return now; }

  runner::JobStatus now;
};

class Recording : public testing::Test {
 protected:
  /// In each second, the job's distribution gets this value.
  void run_for(std::chrono::seconds time, std::int64_t value) {
    for (; time > 0s; --time) {
      record(cells_, {value});
      job_.now.elapsed += 1s;
      job_.now.metrics = {};
      MetricCells::report("Step", std::array<const MetricCells*, 1>{&cells_}, job_.now.metrics, &job_.now.histograms);
      recorder_.remember(recorder_.read(job_));
    }
  }

  std::string metrics() { return status::as_prometheus(description_, recorder_.read(job_)); }
  std::string page() { return status::page_data(description_, recorder_.read(job_)); }

  MetricCells cells_;
  ScriptedJob job_;
  const status::JobDescription description_{std::make_shared<graph::Graph>(), {}, [] {
                                              PipelineOptions options;
                                              options.secrets = {"hunter2"};
                                              options.resolved_arguments = {"--database=postgres://me:sw0rdfish@db"};
                                              options.monitor.status_shows_data = true;
                                              return options;
                                            }()};
  status::Recorder recorder_{description_};
};

TEST_F(Recording, RecentPercentilesForgetWhatTheRunsKeep) {
  run_for(10min, 3);
  run_for(2min, 30);
  const std::string labels = R"({step="Step",metric_namespace="test",name="sizes",percentile="50"})";
  EXPECT_THAT(metrics(), HasSubstr("millrace_distribution_percentile" + labels + " 3\n"));
  EXPECT_THAT(metrics(), HasSubstr("millrace_distribution_recent_percentile" + labels + " 30\n"));
  EXPECT_THAT(page(), HasSubstr(R"("1 to 2 min","60","30","30","30")"));
}

TEST_F(Recording, RollbackNamesItsOrigin) {
  job_.now.resumed = {.checkpoint = 7, .origin = "saved/\"hunter2\""};
  EXPECT_THAT(metrics(), HasSubstr(R"(millrace_resume_checkpoint_number{origin="saved/\"[secret]\""} 7)"));
  EXPECT_THAT(page(), HasSubstr(R"("origin":"saved/\"[secret]\"")"));
}

TEST_F(Recording, WarningsAreFewAndShortAndHaveNoPartOfASecret) {
  const LogSink former = set_log_sink({});
  for (int each = 0; each < 200; ++each) log(LogLevel::kWarning, std::to_string(each));
  log(LogLevel::kInfo, "all is well");
  log(LogLevel::kWarning, std::string(995, 'x') + "hunter2" + std::string(5000, 'y'));
  log(LogLevel::kWarning, "cannot reach postgres://me:sw0rdfish@db");
  set_log_sink(former);

  const status::Warnings warnings = recorder_.read(job_).warnings;
  EXPECT_EQ(warnings.total, 202);
  ASSERT_EQ(warnings.latest.size(), 50);
  EXPECT_EQ(warnings.latest[0].text, "cannot reach postgres://[secret]@db");
  EXPECT_EQ(warnings.latest[1].text, std::string(995, 'x') + "[secr...");
  EXPECT_EQ(warnings.latest[2].text, "199");
  EXPECT_THAT(page(), Not(HasSubstr("sw0rdfish")));
}

TEST(History, StaysBoundedAndKeepsPeaksAndMeanRates) {
  status::Past past;
  const int seconds = 3 * 86'400;
  double elements = 0;
  for (int second = 1; second <= seconds; ++second) {
    elements += second % 2 == 0 ? 30 : 10;
    status::History::Levels levels;
    levels[status::History::kWatermarkLag] = second == seconds - 1000 ? 99 : 1;
    for (status::History* each : {&past.minutes, &past.day})
      each->add(Timestamp(std::chrono::seconds(second)), Seconds(second), elements, levels);
  }
  const auto peaks = [](const status::History& history) {
    return std::ranges::count_if(history.points(),
                                 [](const auto& point) { return point.levels[status::History::kWatermarkLag] == 99; });
  };
  EXPECT_EQ(past.minutes.points().back().at - past.minutes.points().front().at, 10min - 2s);
  EXPECT_EQ(past.day.points().back().at - past.day.points().front().at, 24h - 5min);
  EXPECT_EQ(peaks(past.minutes), 0);
  EXPECT_EQ(peaks(past.day), 1);
  EXPECT_EQ(past.day.points().back().rate, 20);
  EXPECT_EQ(past.day.points().back().levels[status::History::kSavedBytes], std::nullopt);
}

}  // namespace
}  // namespace millrace

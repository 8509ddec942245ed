#include <filesystem>
#include <random>
#include <sstream>

#include "checkpoint/operator.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

/// A store with transactions, whose calls fail now and then, before or after they have had their effect.
struct FlakyStore {
  void maybe_fail() MILLRACE_REQUIRES(mutex) {
    if (failures_left == 0 || random() % 8 != 0) return;
    --failures_left;
    throw ServiceUnavailable("the store is down");
  }

  std::size_t count() {
    const detail::Lock lock(mutex);
    return records.size();
  }

  detail::Mutex mutex;
  std::minstd_rand random MILLRACE_GUARDED_BY(mutex){1};  // NOLINT(*-random-generator-seed,cert-*)
  int failures_left MILLRACE_GUARDED_BY(mutex) = 12;
  std::map<std::string, std::int64_t> numbers MILLRACE_GUARDED_BY(mutex);
  std::vector<KV<Number, Number>> records MILLRACE_GUARDED_BY(mutex);
};

class FlakyWriter final : public TransactionWriter {
 public:
  FlakyWriter(FlakyStore& store, std::string series) : store_(store), series_(std::move(series)) {}

  std::int64_t recover() override {
    const detail::Lock lock(store_.mutex);
    return store_.numbers[series_];
  }

  void write(std::string_view batch) override {
    const detail::Lock lock(store_.mutex);
    open_ += batch;
    store_.maybe_fail();
  }

  void commit(std::int64_t last_batch) override {
    const detail::Lock lock(store_.mutex);
    store_.maybe_fail();
    std::istringstream text(std::exchange(open_, {}));
    for (Number key = 0, value = 0; text >> key >> value;) store_.records.push_back({key, value});
    store_.numbers[series_] = last_batch;
    store_.maybe_fail();
  }

 private:
  FlakyStore& store_;
  std::string series_;
  std::string open_;
};

struct FlakySink {
  static std::optional<std::uint64_t> hash_key(const KV<Number, Number>& pair) { return pair.key; }
  static void encode(const KV<Number, Number>& pair, std::string& batch) {
    batch += fmt::format("{} {}\n", pair.key, pair.value);
  }
  std::unique_ptr<TransactionWriter> open(const BatchSeries& series) const {
    return std::make_unique<FlakyWriter>(*store, series.id);
  }

  FlakyStore* store;
};

struct RunningCount {
  struct State {
    ValueState<Number> count{"count"};
  };
  static void process(const KV<Number, Number>& pair, State& state, Output<KV<Number, Number>>& out) {
    out.emit({pair.key, state.count.edit()++});
  }
};

constexpr Number kKeys = 20;
constexpr Number kRecords = 20'000;

void write_counts(const PCollection<Number>& numbers, FlakyStore& store) {
  numbers | WithKeys([](Number number) { return number % kKeys; }) | ParDo(RunningCount{}) |
      WriteInTransactions(FlakySink{&store}, {.shards = 3, .largest_transaction = KiB(4)});
}

void expect_each_once_in_order(FlakyStore& store) {
  const detail::Lock lock(store.mutex);
  EXPECT_EQ(store.failures_left, 0);
  EXPECT_EQ(std::ssize(store.records), kRecords);
  std::map<Number, Number> next;
  for (const auto& [key, count] : store.records) ASSERT_EQ(count, next[key]++) << "key " << key;
}

using Transactions = Operator;

TEST_F(Transactions, ABatchJobWritesEachRecordOnceAndInItsKeysOrder) {
  FlakyStore store;
  Pipeline p({.workers = 4, .tuning = {.batch_size = 100}});
  write_counts(p | GenerateSequence::from(0).to(kRecords) | Reshuffle(), store);
  p.run().wait_until_finish();
  expect_each_once_in_order(store);
  EXPECT_THAT(log.text(), HasSubstr("the store is down; trying again"));
}

TEST_F(Transactions, AStreamThatCrashesAgainAndAgainWritesEachRecordOnce) {
  FlakyStore store;
  int crashes = 0;
  for (bool is_done = false; !is_done; ++crashes) {
    Pipeline p(options_from({"--checkpoint_interval=20ms", fmt::format("--workers={}", 1 + (crashes % 3))}));
    write_counts(p | GenerateSequence::from(0).to(kRecords).with_rate(10, 1ms), store);
    const std::size_t before = store.count();
    const PipelineResult job = p.run();
    eventually([&] { return store.count() > before || store.count() >= kRecords; });
    is_done = store.count() >= kRecords;
    job.cancel();
    // A job that has finished would start afresh.
    is_done = job.wait_until_finish() == JobState::kDone || is_done;
  }
  EXPECT_GT(crashes, 2);
  expect_each_once_in_order(store);
}

TEST_F(Transactions, AnOldCopyOfTheCheckpointsIsRefusedUntilItsAdviceIsTaken) {
  FlakyStore store;
  const auto run_until_written = [&](const Strings& flags) {
    Pipeline p(options_from(Strings{"--checkpoint_interval=20ms"} + flags));
    write_counts(p | GenerateSequence::from(0).with_rate(1, 1ms), store);
    const std::size_t before = store.count();
    const PipelineResult job = p.run();
    eventually([&] { return job.wait_until_finish(1ms) != JobState::kRunning || store.count() > before; });
    job.stop();
    job.wait_until_finish();
  };
  run_until_written({});
  std::filesystem::copy(folder.path("state"), folder.path("old"), std::filesystem::copy_options::recursive);
  run_until_written({});
  std::filesystem::remove_all(folder.path("state"));
  std::filesystem::rename(folder.path("old"), folder.path("state"));
  // The second time, its new batches are in its checkpoint, as a repeat's would be.
  for (int run = 0; run < 2; ++run)
    EXPECT_THAT(message_of<PipelineError>([&] { run_until_written({}); }), HasSubstr("an old copy"));
  const std::size_t before = store.count();
  run_until_written({"--drop_state=WriteInTransactions"});
  EXPECT_GT(store.count(), before);
}

}  // namespace
}  // namespace millrace::test

#include <sched.h>

#include <atomic>
#include <map>

#include "base/machine.h"
#include "dstream/batches.h"
#include "engine/lanes/view_log.h"
#include "engine/plan/budget.h"
#include "support/files.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using Pair = KV<Number, std::string>;

constexpr Number kRows = 6'000;

std::string text_of(Number number) { return std::to_string(number) + std::string(100, 'x'); }
Number sum_below(Number end) { return end * (end - 1) / 2; }

/// Side inputs of `kRows` texts go to disk under this.
PipelineOptions small_memory() { return {.workers = 2, .memory_limit = KiB(512)}; }

/// Half of the rows have the key 0, and the others share theirs in pairs.
Pair skewed_pair(Number number) { return {number % 2 == 0 ? 0 : 1 + (number / 4), text_of(number)}; }

template <class Range>
Number sum_of_texts(const Range& texts) {
  Number sum = 0;
  for (const std::string& text : texts) sum += std::stoll(text);
  return sum;
}

void check_list(const ListView<std::string>& list, const Iterable<std::string>& iterable) {
  ASSERT_EQ(list.size(), kRows);
  EXPECT_EQ(sum_of_texts(list), sum_below(kRows));
  EXPECT_EQ(sum_of_texts(iterable), sum_below(kRows));
  const std::string& first = list.front();
  const std::string& least = *std::min_element(list.begin(), list.end());
  EXPECT_TRUE(std::equal(list.rbegin(), list.rend(), Strings(list.begin(), list.end()).rbegin()));
  EXPECT_EQ(first, *list.begin());
  EXPECT_EQ(least, text_of(0));
  EXPECT_EQ(list[kRows - 1], *list.rbegin());
  EXPECT_THROW(list.at(kRows), std::out_of_range);
}

void check_maps(const MapView<std::string, Number>& map, const MultimapView<Number, std::string>& multimap) {
  ASSERT_EQ(map.size(), kRows);
  const Number& kept = map.at(text_of(7));
  for (Number number = 0; number < kRows; ++number) ASSERT_EQ(map.find(text_of(number)), number);
  for (const auto& [text, number] : map) ASSERT_EQ(text, text_of(number));
  EXPECT_EQ(kept, 7);
  EXPECT_FALSE(map.contains("absent"));
  EXPECT_EQ(map.get("absent"), nullptr);

  EXPECT_EQ(multimap.size(), 1 + (kRows / 4));
  EXPECT_EQ(sorted(multimap.find(2)), (Strings{text_of(5), text_of(7)}));
  EXPECT_EQ(sum_of_texts(multimap.values(2)), 12);
  EXPECT_EQ(sum_of_texts(multimap.values(0)), 2 * sum_below(kRows / 2));
  EXPECT_TRUE(multimap.find(-1).empty() && multimap.values(-1).empty());
  Number total = 0;
  for (const auto& [key, texts] : multimap) total += sum_of_texts(texts);
  EXPECT_EQ(total, sum_below(kRows));
}

TEST(SideInputs, ReadTheSameInMemoryAndOnDisk) {
  for (const PipelineOptions& options : {PipelineOptions{}, small_memory()}) {
    const CapturedLog log;
    Pipeline p(options);
    const auto numbers = p | GenerateSequence(0, kRows);
    const auto texts = numbers | Map(text_of);
    const auto check = [&](const Bytes&, const ListView<std::string>& list, const Iterable<std::string>& iterable,
                           const MapView<std::string, Number>& map, const MultimapView<Number, std::string>& multimap) {
      EXPECT_EQ(iterable.pages() != nullptr, options.memory_limit.has_value());
      check_list(list, iterable);
      check_maps(map, multimap);
      return Number{1};
    };
    const auto checked =
        p | Impulse() |
        Map(check).with_side_inputs(texts | AsList(), texts | AsIterable(),
                                    numbers | Map([](Number number) { return KV{text_of(number), number}; }) | AsMap(),
                                    numbers | Map(skewed_pair) | AsMultimap());
    EXPECT_EQ(run_sorted(p, checked).size(), 1U);
    EXPECT_EQ(log.text(), "");
  }
}

TEST(SideInputs, OnDiskStillServeAVectorAndSayWhatToTakeInstead) {
  const CapturedLog log;
  Pipeline p(small_memory());
  const auto all = p | GenerateSequence(0, kRows) | Map(text_of) | named("All", AsList());
  const auto sum = [](const Bytes&, const Strings& texts) { return sum_of_texts(texts); };
  EXPECT_THAT(run_sorted(p, p | Impulse() | Map(sum).with_side_inputs(all)), ::testing::ElementsAre(sum_below(kRows)));
  EXPECT_THAT(log.text(), Mentions("\"All\"", "--memory_limit", "ListView"));
}

TEST(SideInputs, OnDiskRefuseAKeyThatOccursTwice) {
  Pipeline p(small_memory());
  p | GenerateSequence(0, kRows + 1) | Map([](Number number) { return Pair{number % kRows, text_of(number)}; }) |
      AsMap();
  EXPECT_THAT(failure_of(p), Mentions("the key 0 occurs twice"));
}

TEST(SideInputs, OnDiskAreRefreshedAndResumed) {
  const Scratch checkpoints;
  for (const bool is_first_run : {true, false}) {
    PipelineOptions options = small_memory();
    options.checkpoint_dir = checkpoints.root();
    Pipeline p(options);
    Channel<Number> updates;
    Channel<Number> questions;
    const auto make_table = [](Number version, Output<Pair>& out) {
      for (Number key = 0; key < kRows; ++key) out.emit({key, text_of(version)});
    };
    const auto table = p | named("Updates", updates.read()) | FlatMap(make_table) |
                       WindowInto().triggering(Repeatedly(AfterCount(kRows))).accumulating() | AsMap();
    std::atomic<Number> answer = 0;
    const auto ask = [&](Number key, const MapView<Number, std::string>& map) {
      if (map.size() == kRows) answer = std::stoll(map.at(key));
    };
    p | named("Questions", questions.read()) | named("Ask", ParDo(ask).with_side_inputs(table));
    const PipelineResult job = p.run();
    const auto await_answer = [&](Number version) {
      eventually([&] {
        questions.push(kRows - 1, at(0));
        return answer == version;
      });
    };
    if (is_first_run) {
      updates.push(1, at(0));
      await_answer(1);
      updates.push(2, at(0));
    }
    await_answer(2);
    job.stop();
    job.wait_until_finish();
  }
}

std::shared_ptr<const graph::Graph> chain_of_groupings(std::size_t length) {
  Pipeline p;
  auto pairs = p | GenerateSequence(0, 1) | Map([](Number number) { return KV{number, number}; });
  for (std::size_t i = 0; i < length; ++i) pairs = pairs | Sum::per_key();
  pairs | AsMap();
  return builder_of(p).finish();
}

TEST(ViewLog, JoinsManyBatchesAndCheckpointsIntoFewSegments) {
  const auto graph = chain_of_groupings(0);
  engine::ViewLog log(std::make_shared<state::ViewMemory>(MiB(100).bytes, *graph), graph->steps.back().id);
  SpillWriter file("");
  stage::Batch batch(detail::element_type<std::string>());
  batch.values.reserve(1);
  batch.values.emplace<std::string>(std::string(1000, 'x'));
  batch.stamps.extend(1, {});
  std::vector<std::shared_ptr<engine::ViewLog::Segment>> segments;
  for (int each = 0; each < 1000; ++each) {
    log.add(batch, 0, 1, {}, file);
    segments.clear();
    log.freeze(segments);
  }
  EXPECT_EQ(segments.size(), 4U);
}

TEST(Budget, StaysWithinTheLimitAtManyWorkersAndStages) {
  const auto graph = chain_of_groupings(1000);
  const engine::Plan plan = engine::plan_stages(*graph);
  const PipelineOptions options{.workers = 64, .memory_limit = GiB(64)};
  const engine::Budget budget(options, *graph, plan);
  const std::size_t each_worker =
      budget.stage.partial_combine_bytes + (graph->collections.size() * budget.stage.batch_bytes) +
      (budget.grouping_lanes * budget.exchange_batch_bytes) + (budget.spill.merge_fan_in * budget.spill.page_bytes);
  EXPECT_LE(engine::connector_bytes(options) + budget.state_bytes + budget.queue_memory_bytes +
                budget.spare_value_bytes + (64 * each_worker),
            GiB(64).bytes);
  EXPECT_GE(budget.stage.batch_bytes, KiB(16).bytes);
  EXPECT_EQ(budget.exchange_batch_bytes, KiB(256).bytes);
}

TEST(Budget, TakesItsDefaultsFromWhatTheProcessMayUse) {
  std::jthread([] {
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(static_cast<std::size_t>(::sched_getcpu()), &only);
    ASSERT_EQ(::sched_setaffinity(0, sizeof only, &only), 0);
    const auto graph = chain_of_groupings(1);
    EXPECT_EQ(engine::Budget({}, *graph, engine::plan_stages(*graph)).workers, 1U);
    EXPECT_EQ(engine::connector_bytes({}), detail::usable_memory() / 2 / 8);
  }).join();
}

DStream<std::string> backlog_of_texts(const StreamingContext& ssc) {
  return ssc.from_pcollection(ssc.pipeline() | GenerateSequence(0, kRows)).map(text_of);
}

TEST(LargeBatch, IsReadFromDiskAndComesBackWholeAfterAFailure) {
  const Scratch checkpoints;
  std::map<Timestamp, Number> sums;
  for (const bool fails : {true, false}) {
    StreamingContext ssc({.workers = 2, .memory_limit = KiB(512), .checkpoint_dir = checkpoints.root()}, kBatch);
    // No test collects a batch of this type, so nothing limits its size.
    using Row = std::tuple<std::string, Number>;
    std::vector<Row> rows;
    rows.reserve(kRows);
    for (Number number = 0; number < kRows; ++number) rows.emplace_back(text_of(number), number);
    std::atomic<bool> is_done = false;
    ssc.queue_stream<Row>({rows}).foreach_rdd([&](const Rdd<Row>& rdd) {
      if (rdd.is_empty()) return;
      if (fails) throw std::runtime_error("the database is down");
      EXPECT_EQ(rdd.count(), kRows);
      EXPECT_EQ(rdd.take(3).size(), 3U);
      std::set<const Row*> addresses;
      rdd.foreach ([&](const Row& row) {
        addresses.insert(&row);
        sums[rdd.time()] += std::get<1>(row);
      });
      EXPECT_LT(addresses.size(), 100U);
      is_done = true;
    });
    ssc.start();
    if (fails) {
      EXPECT_THAT(message_of<PipelineError>([&] { ssc.await_termination(); }), Mentions("the database is down"));
    } else {
      eventually([&] { return is_done.load(); });
      ssc.stop();
    }
  }
  EXPECT_THAT(sums, ::testing::ElementsAre(::testing::Pair(::testing::_, sum_below(kRows))));
}

TEST(LargeBatch, IsCutShortForAnOutputThatCollects) {
  const CapturedLog log;
  StreamingContext ssc({.workers = 1, .memory_limit = MiB(1)}, 200ms);
  std::atomic<Number> sum = 0;
  std::atomic<std::size_t> largest = 0;
  backlog_of_texts(ssc).foreach_rdd([&](const Rdd<std::string>& rdd) {
    largest = std::max(largest.load(), rdd.collect().size());
    sum += sum_of_texts(rdd.collect());
  });
  const Running running(ssc);
  eventually([&] { return sum == sum_below(kRows); });
  EXPECT_LT(largest * (sizeof(std::string) + 100), MiB(1).bytes / 4);
}

TEST(LargeBatch, ReachesTheStateOfAHotKeyWholeAndInOrder) {
  StreamingContext ssc({.workers = 2}, kBatch);
  std::vector<Pair> rows;
  rows.reserve(kRows);
  for (Number number = 0; number < kRows; ++number) rows.push_back({0, text_of(number)});
  const auto count_in_order = [](const Strings& texts, std::optional<Number> count) {
    Number next = count.value_or(0);
    for (const std::string& text : texts) next += text == text_of(next) ? 1 : 0;
    return std::optional(next);
  };
  const Batches counts(
      ssc.queue_stream<Pair>({rows}).update_state_by_key(count_in_order).map([](const KV<Number, Number>& count) {
        return count.value;
      }));
  const Running running(ssc);
  EXPECT_THAT(counts.first(2), ::testing::Each(::testing::ElementsAre(kRows)));
}

TEST(MaxRate, BoundsEveryBatchAndSlowsTheSourceItself) {
  StreamingContext ssc({.workers = 1}, 50ms);
  ssc.set_max_rate(200);
  std::atomic<Number> read = 0;
  const Batches batches(ssc.from_pcollection(ssc.pipeline() | GenerateSequence::from(0) | Map([&](Number number) {
                                               ++read;
                                               return number;
                                             })));
  const Timestamp start = wall_time();
  const Running running(ssc);
  std::vector<Number> seen;
  eventually([&] {
    seen.clear();
    for (const Rdd<Number>& rdd : batches.all()) {
      EXPECT_LE(rdd.count(), 10);
      rdd.foreach ([&](Number number) { seen.push_back(number); });
    }
    return seen.size() >= 50;
  });
  EXPECT_EQ(sorted(seen).back() + 1, seen.size());
  const Number read_so_far = read;
  EXPECT_LE(read_so_far, 10 * (2 + ((wall_time() - start) / 50ms)));
}

}  // namespace
}  // namespace millrace::test

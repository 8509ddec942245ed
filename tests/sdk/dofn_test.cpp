#include "support/pipelines.h"

namespace millrace::test {
namespace {

using ::testing::ElementsAre;

struct Records {
  detail::Mutex mutex;
  Strings all MILLRACE_GUARDED_BY(mutex);
};

/// Writes one letter for each call, and hands in the record at teardown.
class Recorder {
 public:
  Recorder(Records& records, Rendezvous& workers) : records_(records), workers_(workers) {}
  Recorder(Recorder&&) = delete;

  void setup() { note('S'); }
  void start_bundle() { note('('); }
  void process(Number) {
    workers_.arrive();
    note('p');
  }
  void finish_bundle() { note(')'); }
  void teardown() {
    const detail::Lock lock(records_.mutex);
    records_.all.push_back(calls_);
  }

 private:
  void note(char call) { calls_ += std::this_thread::get_id() == thread_ ? call : '?'; }

  Records& records_;
  Rendezvous& workers_;
  std::thread::id thread_ = std::this_thread::get_id();
  std::string calls_;
};

TEST(DoFn, HasOneInstancePerWorkerAndALifeCycleInOrder) {
  Records records;
  Rendezvous workers(3);
  TestPipeline p({.workers = 3});
  p | GenerateSequence(0, 100) | ParDo([&] { return Recorder(records, workers); });
  p.run();
  const detail::Lock lock(records.mutex);
  EXPECT_EQ(records.all.size(), 3);
  EXPECT_THAT(records.all, ::testing::Each(::testing::MatchesRegex(R"(S(\(p*\))+)")));
}

TEST(DoFn, CanEmitAtTheEndOfABundle) {
  struct Subtotal {
    void start_bundle() { sum = 0; }
    void process(Number x) { sum += x; }
    void finish_bundle(Output<Number>& out) const { out.emit(sum); }
    Number sum = -1;
  };
  TestPipeline p;
  PAssert::that(p | GenerateSequence(0, 101) | ParDo(Subtotal{}) | Sum::globally()).is_singleton(5050);
  p.run();
}

// Not a TestPipeline, which would end most bundles before the watermark does.
TEST(DoFn, OutputKeptUntilTheWatermarkEndsItsBundleIsNotLate) {
  const auto size = [](const std::vector<Number>& batch) { return std::ssize(batch); };
  const auto at = [](Number x) { return Timestamp(Duration(x)); };
  Pipeline p({.workers = 2});
  const auto bounded = p | GenerateSequence(0, 10) | BatchElements(1000) | Map(size) | Sum::globally() | Collect();
  const auto windowed = p | GenerateSequence::from(0).to(200).with_timestamps(at) |
                        WindowInto(FixedWindows(Duration(100))) | BatchElements(1000) | Map(size) |
                        Sum::globally().without_defaults() | Collect();
  const PipelineResult result = p.run();
  EXPECT_THAT(result.get(bounded), ::testing::ElementsAre(10));
  EXPECT_THAT(result.get(windowed), ::testing::ElementsAre(100, 100));
}

TEST(DoFn, SharesOneResourceAndOneSideInputAmongWorkers) {
  std::atomic<int> loads = 0;
  const Shared model([&loads] { return std::atomic<int>(++loads); });
  Rendezvous workers(3);
  Pipeline p({.workers = 3});
  const auto numbers = p | GenerateSequence(0, 30);
  const auto address = [](const auto& object) { return reinterpret_cast<std::uintptr_t>(&object); };
  const auto seen = numbers | Map([=, &workers](Number, const std::vector<Number>& side) {
                                workers.arrive();
                                return std::pair(address(*model), address(side));
                              }).with_side_inputs(numbers | AsList());
  EXPECT_EQ(run_sorted(p, seen | Distinct()).size(), 1);
  EXPECT_EQ(loads, 1);
}

TEST(DoFn, SendsToTaggedOutputs) {
  const TupleTag<std::string> upper("upper");
  const TupleTag<std::size_t> sizes("sizes");
  const TupleTag<int> unused("unused");
  TestPipeline p;
  const PCollectionTuple results =
      p | Create({"Ab", "cde"}) | ParDo([&](const std::string& word, Output<std::string>& first, MultiOutput& out) {
                                    if (word[0] < 'a') first.emit(word);
                                    out[sizes].emit(word.size());
                                  }).with_output_tags(upper, sizes, unused);
  PAssert::that(results[upper]).is_singleton("Ab");
  PAssert::that(results[sizes]).contains_in_any_order({2, 3});
  PAssert::that(results[unused]).is_empty();
  EXPECT_THAT(message_of([&] { results[TupleTag<int>("upper")]; }), Mentions("\"upper\" holds", "not int"));
  p.run();
}

TEST(DoFn, FailsOnATagThatWasNotDeclared) {
  Pipeline p;
  p | Create({1}) |
      ParDo([](int x, MultiOutput& out) { out[TupleTag<int>("odd")].emit(x); }).with_output_tags(TupleTag<int>("even"));
  EXPECT_THAT(failure_of(p), Mentions("\"odd\"", "with_output_tags"));
}

TEST(SideInputs, ComeAsSingletonsListsMapsAndMultimaps) {
  using Pair = KV<std::string, int>;
  TestPipeline p;
  const auto pairs = p | Create<Pair>({{"a", 1}, {"a", 2}, {"b", 4}});
  const auto describe = [](const std::string& key, int none, const std::vector<Pair>& list,
                           const MapView<std::string, int>& sums, const MultimapView<std::string, int>& all) {
    return std::vector<int>{none, static_cast<int>(list.size()), sums.find(key).value_or(0),
                            static_cast<int>(all.find(key).size())};
  };
  const auto described =
      p | Create({"a", "z"}) |
      Map(describe).with_side_inputs(p | Create<int>({}) | AsSingleton().with_default(-1), pairs | AsList(),
                                     pairs | Sum::per_key() | AsMap(), pairs | AsMultimap());
  PAssert::that(described).contains_in_any_order({{-1, 3, 3, 2}, {-1, 3, 0, 0}});
  p.run();
}

TEST(SideInputs, FailWhenTheyDoNotFitTheirForm) {
  const auto failure_with = [](const std::vector<KV<int, int>>& pairs, const auto& view) {
    Pipeline p;
    p | Create(pairs) | view;
    return failure_of(p);
  };
  EXPECT_THAT(failure_with({}, AsSingleton()), Mentions("AsSingleton", "empty", "with_default"));
  EXPECT_THAT(failure_with({{1, 1}, {2, 2}}, AsSingleton()), Mentions("more than one"));
  EXPECT_THAT(failure_with({{7, 1}, {7, 2}}, AsMap()), Mentions("the key 7 occurs twice", "AsMultimap"));
}

TEST(Elements, NeedNeitherACoderNorACopyBetweenSteps) {
  using Image = std::unique_ptr<int>;
  TestPipeline p;
  const auto images = p | Create({1, 2, 3}) | Map([](int x) { return std::make_unique<int>(x); });
  const auto kept = PCollectionList(images | Filter([](const Image& image) { return *image > 1; })) | Flatten();
  PAssert::that(kept | Map([](Image image) { return *image; })).contains_in_any_order({2, 3});
  PAssert::that(images | Map([](const Image& image) { return *image; })).contains_in_any_order({1, 2, 3});
  p.run();
}

TEST(Elements, ThatCannotBeCopiedCannotBeTakenTwice) {
  Pipeline p;
  const auto images = p | Create({1}) | Map([](int x) { return std::make_unique<int>(x); });
  for (const char* name : {"First", "Second"})
    images.apply(name, Map([](std::unique_ptr<int> image) { return image; }));
  EXPECT_THAT(failure_of(p), Mentions("First", "Second", "cannot be copied"));
}

TEST(Elements, AreMovedToASoleConsumerAndStayIntactForOthers) {
  const auto buffer_of = [](const std::vector<int>& values) { return reinterpret_cast<std::uintptr_t>(values.data()); };
  const auto make = Map([=](int x) {
    std::vector<int> values(100, x);
    return KV{buffer_of(values), std::move(values)};
  });
  const auto take = Map([=](KV<std::uintptr_t, std::vector<int>> pair) {
    const std::vector<int> taken = std::move(pair.value);
    return std::pair(buffer_of(taken) == pair.key, taken.size());
  });
  Pipeline p;
  const auto sole = p | Create({1}) | make | Filter([](const auto&) { return true; }) | take | Collect();
  const auto shared = p | Create({1}) | make;
  const auto both = PCollectionList(shared | take, shared | take) | Flatten() | Collect();
  const PipelineResult result = p.run();
  EXPECT_THAT(result.get(sole), ElementsAre(std::pair(true, 100)));
  EXPECT_THAT(sorted(result.get(both)), ElementsAre(std::pair(false, 100), std::pair(true, 100)));
}

/// Emits the numbers below its element, three to a call.
struct CountUp {
  static OffsetRange initial_restriction(Number end) { return {0, end}; }
  static std::vector<OffsetRange> split_restriction(Number, const OffsetRange& all) { return all.split(10); }

  static Continuation process(Number, OffsetTracker& tracker, Output<Number>& out) {
    const Number first = tracker.restriction().begin;
    for (Number i = first; i < first + 3; ++i) {
      if (!tracker.try_claim(i)) return Continuation::done();
      out.emit(i);
    }
    return Continuation::resume();
  }
};

TEST(SplittableDoFn, CoversEachPositionOnceThroughSplitsAndResumes) {
  for (const PipelineOptions& shape : engine_shapes()) {
    Pipeline p(shape);
    std::vector<KV<Number, Number>> expected;
    expected.reserve(95);
    for (Number i = 0; i < 95; ++i) expected.push_back({i, i < 7 ? 2 : 1});
    EXPECT_EQ(run_sorted(p, p | Create<Number>({95, 0, 7}) | ParDo(CountUp{}) | Count::per_element()), expected)
        << shape.job_name;
  }
}

TEST(SplittableDoFn, FailsIfItLeavesPositionsUnclaimed) {
  struct Lazy {
    static OffsetRange initial_restriction(int) { return {0, 10}; }
    static void process(int, OffsetTracker& tracker) { static_cast<void>(tracker.try_claim(0)); }
  };
  Pipeline p;
  p | Create({1}) | ParDo(Lazy{});
  EXPECT_THAT(failure_of(p), Mentions("positions 1 to 10 unclaimed"));
}

TEST(OffsetTracker, YieldsTheRestAfterOneClaim) {
  const std::atomic<bool> interrupted = true;
  YieldSignal yield(interrupted);
  OffsetTracker tracker({5, 20}, yield);
  EXPECT_TRUE(tracker.try_claim(7));
  EXPECT_THAT(message_of([&] { static_cast<void>(tracker.try_claim(7)); }), Mentions("goes backwards"));
  EXPECT_FALSE(tracker.try_claim(12));
  EXPECT_FALSE(tracker.try_claim(13));
  EXPECT_EQ(tracker.finish(), (OffsetRange{12, 20}));
}

TEST(Output, RefilledElementsMixWithNewOnes) {
  using Text = KV<Number, std::string>;
  const auto text_of = [](Number n) { return Text{n, std::string(static_cast<std::size_t>(n * 37 % 900), 'x')}; };
  std::vector<Text> expected;
  expected.reserve(5000);
  for (Number n = 0; n < 5000; ++n) expected.push_back(text_of(n));
  for (const PipelineOptions& shape : engine_shapes()) {
    Pipeline p(shape);
    const auto texts = p | GenerateSequence(0, 5000) | ParDo([&](Number n, Timestamp time, Output<Text>& out) {
                         const Text text = text_of(n);
                         n % 700 == 0 ? out.emit(text) : out.emit_filled_at(time, [&](Text& spare) { spare = text; });
                       });
    EXPECT_EQ(run_sorted(p, texts | Map([](const Text& text) { return text; })), expected) << shape.job_name;
  }
}

}  // namespace
}  // namespace millrace::test

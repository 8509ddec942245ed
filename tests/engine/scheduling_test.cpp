#include <atomic>
#include <random>

#include "support/files.h"
#include "support/pipelines.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

/// Fails unless three workers are within the step after `source` at once.
template <class Source>
void expect_all_workers_after(const Source& source) {
  Rendezvous workers(3);
  Pipeline p({.workers = 3});
  source(p) | ParDo([&workers](const auto&) { workers.arrive(); });
  EXPECT_EQ(p.run().wait_until_finish(), JobState::kDone);
}

TEST(Scheduling, UsesAllWorkersAfterASmallSource) {
  const Scratch folder;
  folder.shell("seq 6 > plain.txt && gzip --keep plain.txt");
  expect_all_workers_after([](Pipeline& p) { return p | Create({1, 2, 3}); });
  expect_all_workers_after([&](Pipeline& p) { return p | TextIO::read(folder.path("plain.txt")); });
  expect_all_workers_after([&](Pipeline& p) { return p | TextIO::read(folder.path("plain.txt.gz")); });
}

TEST(Scheduling, UsesAllWorkersAfterAReshuffleOrAGrouping) {
  const auto fan_out = FlatMap([](const Bytes&) { return std::vector{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}; });
  expect_all_workers_after([&](Pipeline& p) { return p | Impulse() | fan_out | Reshuffle(); });
  expect_all_workers_after([&](Pipeline& p) { return p | Impulse() | fan_out | Count::per_element(); });
}

TEST(Scheduling, FeedsBothInputsOfAStepFromOneCollectionWithOneWorkerAndATinyBudget) {
  constexpr Number kCount = 50000;
  Pipeline p(tiny_budget(1));
  const auto numbers = p | GenerateSequence(0, kCount);
  const auto scaled = numbers | Map([](Number x, const std::vector<Number>& all, Number most) {
                                  return x + std::ssize(all) - most;
                                }).with_side_inputs(numbers | AsList(), numbers | Max::globally() | AsSingleton());
  EXPECT_EQ(run_sorted(p, scaled | Sum::globally()), std::vector{kCount * (kCount + 1) / 2});
}

/// An element with no coder, which a queue can only keep in memory.
class Counted {
 public:
  explicit Counted(std::atomic<Number>& alive) : token_(&alive, [](std::atomic<Number>* count) { --*count; }) {
    ++alive;
  }

 private:
  std::shared_ptr<std::atomic<Number>> token_;
};

/// Makes `kMany` elements, and notes the most that existed at once.
class Census {
 public:
  static constexpr Number kMany = 20000;

  Counted make() {
    most_ = std::max<Number>(most_, alive_);
    return Counted(alive_);
  }
  Number most() const { return most_; }

 private:
  std::atomic<Number> alive_ = 0;
  std::atomic<Number> most_ = 0;
};

TEST(Scheduling, DrainsAQueueInTheMiddleOfOneElementsOutput) {
  Census census;
  Pipeline p({.workers = 1, .memory_limit = MiB(8)});
  const auto made = p | Impulse() | FlatMap([&census](const Bytes&, Output<Counted>& out) {
                      for (Number i = 0; i < Census::kMany; ++i) out.emit(census.make());
                    });
  const auto count = PCollectionList(made) | Flatten() | Count::globally();
  EXPECT_EQ(run_sorted(p, count), std::vector{Census::kMany});
  EXPECT_LT(census.most(), Census::kMany / 20);
}

TEST(Scheduling, HoldsBackASourceWhoseConsumerAwaitsASideInput) {
  Census census;
  Pipeline p({.workers = 2, .memory_limit = MiB(8)});
  const auto slow = p | Impulse() | Map([](const Bytes&) { return std::this_thread::sleep_for(200ms), Number{1}; });
  const auto made = p | GenerateSequence(0, Census::kMany) | Map([&census](Number) { return census.make(); });
  const auto ones = PCollectionList(made) | Flatten() |
                    Map([](const Counted&, Number one) { return one; }).with_side_inputs(slow | AsSingleton());
  EXPECT_EQ(run_sorted(p, ones | Sum::globally()), std::vector{Census::kMany});
  EXPECT_LT(census.most(), Census::kMany / 4);
}

/// A collection, and what it must hold.
struct Modelled {
  PCollection<Number> collection;
  std::vector<Number> values;
};

Number mix(Number x, Number salt) { return ((x * 31) + salt) % 1009; }

Modelled grow(const Modelled& a, const Modelled& b, std::uint64_t choice) {
  std::vector<Number> values = a.values;
  switch (choice % 5) {
    case 0:
      return {a.collection | Reshuffle(), values};
    case 1:
      values.insert(values.end(), b.values.begin(), b.values.end());
      return {PCollectionList(a.collection, b.collection) | Flatten(), values};
    case 2:
      for (Number& x : values) x = mix(x, std::ssize(b.values));
      return {a.collection | Map(mix).with_side_inputs(b.collection | Count::globally() | AsSingleton()), values};
    case 3:
      return {a.collection | WithKeys([](Number x) { return x % 17; }) | GroupByKey() | Values() |
                  FlatMap([](const Iterable<Number>& group) -> const Iterable<Number>& { return group; }),
              values};
    default:
      std::erase_if(values, [](Number x) { return x % 3 == 0; });
      return {a.collection | Filter([](Number x) { return x % 3 != 0; }), values};
  }
}

TEST(Scheduling, RunsRandomGraphsAsAPlainModelDoes) {
  for (std::uint64_t seed = 0; seed < random_cases(40); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    Pipeline p(engine_shapes()[seed % engine_shapes().size()]);
    std::vector<Modelled> nodes;
    for (const Number size : {Number{0}, Number{300}, Number{1500}}) {
      nodes.push_back({p | GenerateSequence(0, size), {}});
      for (Number x = 0; x < size; ++x) nodes.back().values.push_back(x);
    }
    while (nodes.size() < 14) {
      const std::size_t a = random() % nodes.size();
      const std::size_t b = random() % nodes.size();
      nodes.push_back(grow(nodes[a], nodes[b], random()));
    }
    std::vector<Collected<Number>> collected;
    collected.reserve(nodes.size());
    for (const Modelled& node : nodes) collected.push_back(node.collection | Collect());
    const PipelineResult result = p.run();
    ASSERT_EQ(result.wait_until_finish(kPatience), JobState::kDone);
    for (std::size_t i = 0; i < nodes.size(); ++i)
      EXPECT_TRUE(sorted(result.get(collected[i])) == sorted(nodes[i].values)) << i;
  }
}

}  // namespace
}  // namespace millrace::test

// A stage on a host that is not the engine.
#include "stage/executor.h"

#include "support/fake_host.h"
#include "support/pipelines.h"

namespace millrace::test {
namespace {

using ::testing::ElementsAre;

using TimedWords = std::vector<std::pair<std::string, Number>>;

struct Observed {
  TimedWords outputs;
  std::vector<std::size_t> batch_sizes;
  bool had_columns = false;
};

/// Runs one step over words, each with its timestamp.
template <class MakeStep>
Observed run_step(const stage::Limits& limits, const MakeStep& make_step, const TimedWords& inputs) {
  Observed seen;

  FakeHost host(limits);
  host.side_input_contents = std::make_shared<std::string>("!");
  host.on_output = [&seen](stage::Batch& batch) {
    seen.batch_sizes.push_back(batch.size());
    seen.had_columns = seen.had_columns || !batch.stamps.is_shared();
    for (std::size_t row = 0; row < batch.size(); ++row) {
      seen.outputs.emplace_back(batch.values.as<std::string>()[row], batch.stamps[row].time.time_since_epoch().count());
    }
  };

  Pipeline p;
  const auto words = p | Create({"unused"});
  const auto results = words | make_step(words);
  const graph::Graph& graph = builder_of(p).graph();
  const graph::StepId step = graph.collections[results.id()].producer;
  const stage::StageSpec spec{.input = words.id(), .steps = {step}, .exits = {{results.id(), step}}};
  stage::Executor executor(graph, spec, host);
  executor.start_bundle();
  for (const auto& [word, time] : inputs) {
    executor.outlet(words.id()).set_stamp({.time = Timestamp(Duration(time))});
    executor.outlet(words.id()).emplace<std::string>(word);
  }
  executor.finish_bundle();
  executor.teardown();
  return seen;
}

auto repeat(std::size_t times) {
  return [times](const auto&) {
    return FlatMap([times](const std::string& word, Output<std::string>& out) {
      for (std::size_t i = 0; i < times; ++i) out.emit(std::string_view(word));
    });
  };
}

TEST(Executor, ReachesSideInputsAndOutputsThroughItsHost) {
  const auto append = [](const auto& words) {
    return Map([](const std::string& word, const std::string& suffix) { return word + suffix; })
        .with_side_inputs(words | AsSingleton());
  };
  const Observed seen = run_step({}, append, {{"a", 1}, {"b", 2}});
  EXPECT_THAT(seen.outputs, ElementsAre(std::pair("a!", 1), std::pair("b!", 2)));
}

TEST(Executor, CarriesTimestampsAcrossBatchesThatEndWithinAnElement) {
  const Observed seen = run_step({.batch_rows = 3}, repeat(2), {{"a", 1}, {"b", 2}, {"c", 2}});
  EXPECT_THAT(seen.batch_sizes, ElementsAre(3, 3));
  EXPECT_THAT(seen.outputs, ElementsAre(std::pair("a", 1), std::pair("a", 1), std::pair("b", 2), std::pair("b", 2),
                                        std::pair("c", 2), std::pair("c", 2)));
}

TEST(Executor, StoresNoColumnsWhileRowsShareTheirStamp) {
  const Observed seen = run_step({}, repeat(2), {{"a", 7}, {"b", 7}});
  EXPECT_EQ(seen.outputs.size(), 4);
  EXPECT_FALSE(seen.had_columns);
}

TEST(Executor, EndsABatchOfLargeElementsEarly) {
  const Observed seen = run_step({.batch_bytes = 10000}, repeat(5), {{std::string(6000, 'x'), 0}});
  EXPECT_THAT(seen.batch_sizes, ElementsAre(2, 2, 1));
}

TEST(Executor, CopiesViewsOfEveryLengthIntoFreshAndReusedStrings) {
  const std::string letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMN";
  TimedWords inputs;
  for (std::size_t i = 0; i < 500; ++i) inputs.emplace_back(letters.substr(0, (i * i + i / 7) % letters.size()), 0);
  for (std::size_t size = 0; size <= 17; ++size) inputs.emplace_back(letters.substr(0, size), 0);
  const Observed seen = run_step({.batch_rows = 3}, repeat(1), inputs);
  EXPECT_EQ(seen.outputs, inputs);
}

}  // namespace
}  // namespace millrace::test

// The worker's side of the protocol, against a runner that does what real ones seldom do.
#include <gmock/gmock.h>
#include <millrace/millrace.h>

#include <deque>
#include <map>

#include "beam/harness/dispatcher.h"
#include "beam/harness/finalizations.h"
#include "beam/harness/inbox.h"
#include "beam/portable/error_text.h"
#include "beam/submit/translate.h"

namespace millrace::harness {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Number = std::int64_t;

/// Plays input from a script, and keeps one bag of state.
class FakeRunner final : public RunnerLink {
 public:
  void listen(const std::string&) override {}
  void abandon(const std::string&) override { input.clear(); }

  void close() override {}

  Chunk receive(const std::string&) override {
    if (before_chunk) before_chunk(input.size());
    Chunk chunk = std::move(input.front());
    input.pop_front();
    return chunk;
  }

  void send(const std::string&, const fn_api::Elements& elements) override {
    for (const auto& data : elements.data()) output += data.data();
  }

  /// Reads come a byte to a page.
  std::future<fn_api::StateResponse> request(const std::string&, fn_api::StateRequest request) override {
    fn_api::StateResponse response;
    if (request.has_clear()) bag.clear();
    bag += request.append().data();
    if (request.has_get()) {
      const std::size_t at = request.get().continuation_token().size();
      reads += at == 0 ? 1 : 0;
      response.mutable_get()->set_data(bag.substr(at, 1));
      if (at + 1 < bag.size()) response.mutable_get()->set_continuation_token(std::string(at + 1, '.'));
    }
    return std::async(std::launch::deferred, [response] { return response; });
  }
  fn_api::StateResponse await(std::future<fn_api::StateResponse> reply) override { return reply.get(); }

  std::deque<Chunk> input;
  std::function<void(std::size_t left)> before_chunk;
  std::string output;
  std::string bag;
  int reads = 0;
};

std::string windowed(std::string_view element) {
  Encoder out;
  put_header({.kind = CoderTree::Kind::kGlobalWindow}, {}, out);
  return std::string(out.bytes()).append(element);
}

template <class T>
std::string block_of(const T& value) {
  Encoder out;
  put_block(1, detail::encoded(value).bytes(), out);
  return std::string(out.bytes());
}

class Harness : public testing::Test {
 protected:
  /// The runner's stage is the one transform that has this name. It has one output.
  template <class Build>
  void load(const std::string& name, const Build& build) {
    Pipeline p;
    build(p);
    program_ = std::make_unique<portable::Program>(builder_of(p).finish(), PipelineOptions{.runner = runner_name});
    const model::Components all = submit::translate(*program_, {}).components();
    fn_api::ProcessBundleDescriptor stage;
    *stage.mutable_coders() = all.coders();
    *stage.mutable_pcollections() = all.pcollections();
    *stage.mutable_windowing_strategies() = all.windowing_strategies();
    for (const auto& [id, transform] : all.transforms()) {
      if (transform.unique_name() != name) continue;
      (*stage.mutable_transforms())[id] = transform;
      (*add_port(stage, "source", transform.inputs().at("main")).mutable_outputs())["out"] =
          transform.inputs().at("main");
      const std::string& output = transform.outputs().begin()->second;
      (*add_port(stage, "sink", output).mutable_inputs())["in"] = output;
    }
    dispatcher_ = std::make_unique<Dispatcher>(*program_, runner, [stage](const std::string& id) mutable {
      stage.set_id(id);
      return stage;
    });
  }

  template <class Fn>
  void load_map(Fn fn) {
    load("Step",
         [&fn](Pipeline& p) { p | GenerateSequence(0, 1) | Reshuffle() | named("Step", Map(fn)) | Reshuffle(); });
  }

  fn_api::InstructionResponse process(const std::vector<std::string>& chunks, const std::string& token = "") {
    for (const std::string& bytes : chunks) runner.input.push_back({"source", "", bytes});
    runner.input.push_back({"source", "", "", true});
    fn_api::InstructionRequest request;
    request.set_instruction_id("bundle");
    request.mutable_process_bundle()->set_process_bundle_descriptor_id(descriptor_id);
    auto& cache = *request.mutable_process_bundle()->add_cache_tokens();
    if (!token.empty()) cache.mutable_user_state();
    cache.set_token(token);
    return answer(request);
  }

  fn_api::InstructionResponse answer(const fn_api::InstructionRequest& request) {
    fn_api::InstructionResponse response;
    dispatcher_->answer(request, [&](const fn_api::InstructionResponse& reply) { response = reply; });
    return response;
  }

  fn_api::ProcessBundleSplitResponse split(double fraction, Number elements) {
    fn_api::InstructionRequest request;
    request.mutable_process_bundle_split()->set_instruction_id("bundle");
    auto& desired = (*request.mutable_process_bundle_split()->mutable_desired_splits())["source"];
    desired.set_fraction_of_remainder(fraction);
    desired.set_estimated_input_elements(elements);
    return answer(request).process_bundle_split();
  }

  std::vector<Number> take_numbers() {
    const std::string bytes = std::exchange(runner.output, {});
    std::vector<Number> numbers;
    for (Decoder in(bytes); in.remaining() != 0;) {
      decode_windowed_header({.kind = CoderTree::Kind::kGlobalWindow}, in);
      for (Decoder values(take_block(in).values); values.remaining() != 0;) numbers.push_back(decode<Number>(values));
    }
    return numbers;
  }

  FakeRunner runner;
  std::string descriptor_id;
  std::string runner_name = "portable";

 private:
  static model::PTransform& add_port(fn_api::ProcessBundleDescriptor& stage, const std::string& kind,
                                     const std::string& collection) {
    model::Coder& coder = (*stage.mutable_coders())[kind];
    coder.mutable_spec()->set_urn("beam:coder:windowed_value:v1");
    coder.add_component_coder_ids(stage.pcollections().at(collection).coder_id());
    coder.add_component_coder_ids("global_window");
    fn_api::RemoteGrpcPort port;
    port.set_coder_id(kind);
    model::PTransform& transform = (*stage.mutable_transforms())[kind];
    transform.mutable_spec()->set_urn("beam:runner:" + kind + ":v1");
    transform.mutable_spec()->set_payload(port.SerializeAsString());
    return transform;
  }

  std::unique_ptr<portable::Program> program_;
  std::unique_ptr<Dispatcher> dispatcher_;
};

Number twice(Number x) { return 2 * x; }

TEST_F(Harness, ElementsMaySpanMessages) {
  load_map(twice);
  std::vector<std::string> chunks;
  for (const char byte : windowed(block_of(Number{1000})) + windowed(block_of(Number{-1})))
    chunks.emplace_back(1, byte);
  EXPECT_EQ(process(chunks).error(), "");
  EXPECT_THAT(take_numbers(), ElementsAre(2000, -2));
  chunks.pop_back();
  EXPECT_THAT(process(chunks).error(), HasSubstr("the bytes end too soon"));
}

TEST_F(Harness, GivesUpWhatASplitTakes) {
  load_map(twice);
  std::vector<std::string> chunks;
  chunks.reserve(10);
  for (Number x = 0; x < 10; ++x) chunks.push_back(windowed(block_of(x)));
  fn_api::ProcessBundleSplitResponse response;
  runner.before_chunk = [&](std::size_t left) {
    if (left == 8) response = split(0.5, 10);
  };
  process(chunks);
  ASSERT_EQ(response.channel_splits_size(), 1);
  EXPECT_EQ(response.channel_splits(0).last_primary_element(), 5);
  EXPECT_EQ(response.channel_splits(0).first_residual_element(), 6);
  EXPECT_THAT(take_numbers(), ElementsAre(0, 2, 4, 6, 8, 10));
  EXPECT_EQ(split(0, 10).channel_splits_size(), 0);
}

TEST(ReadCursor, SplitsOnlyAheadAndAtAllowedPoints) {
  ReadCursor cursor;
  for (int i = 0; i < 4; ++i) cursor.claim_next();
  fn_api::ProcessBundleSplitRequest::DesiredSplit desired;
  desired.set_estimated_input_elements(10);
  desired.add_allowed_split_points(3);
  EXPECT_EQ(cursor.split(desired), std::nullopt);
  desired.add_allowed_split_points(7);
  EXPECT_EQ(cursor.split(desired).value_or(ReadCursor::Split{}).first_residual, 7);
  EXPECT_EQ(cursor.split(desired), std::nullopt);
}

struct Total {
  struct State {
    ValueState<Number> total{"total"};
  };
  static void process(const KV<Number, Number>& pair, State& state, Output<Number>& out) {
    out.emit(state.total.edit() += pair.value);
  }
};

TEST_F(Harness, CachesStateOnlyUnderTheSameToken) {
  using Pair = KV<Number, Number>;
  load("Step", [](Pipeline& p) { p | Create<Pair>({{0, 0}}) | named("Step", ParDo(Total{})) | Reshuffle(); });
  const std::string element = windowed("\x01\x07" + block_of(Pair{7, 5}));
  std::vector<int> reads;
  for (const char* token : {"a", "a", "b", "", ""}) {
    process({element}, token);
    reads.push_back(runner.reads);
  }
  EXPECT_THAT(take_numbers(), ElementsAre(5, 10, 15, 20, 25));
  EXPECT_THAT(reads, ElementsAre(1, 1, 2, 3, 4));
}

TEST_F(Harness, DoesNotUseAFunctionAgainAfterItThrew) {
  load_map([calls = Number{0}](Number x) mutable {
    ++calls;
    return x < 0 ? throw std::invalid_argument("negative") : calls;
  });
  const std::string good = windowed(block_of(Number{1}));
  process({good});
  process({good});
  const std::string text = "at a.b.C: " + process({windowed(block_of(Number{-1}))}).error() + "\n\tat d.e.F";
  const PipelineError error = portable::find_error(text).value_or(PipelineError({}));
  EXPECT_EQ(error.details().step, "Step");
  EXPECT_EQ(error.details().element, "-1");
  process({good});
  EXPECT_THAT(take_numbers(), ElementsAre(1, 2, 1));
}

TEST_F(Harness, RunsNothingOnPrismAfterAFailure) {
  runner_name = "prism";
  load_map([](Number x) { return x < 0 ? throw std::invalid_argument("negative") : x; });
  process({windowed(block_of(Number{-1}))});
  EXPECT_THAT(process({windowed(block_of(Number{1}))}).error(), HasSubstr("negative"));
  EXPECT_EQ(runner.output, "");
}

TEST_F(Harness, ReportsEachBundlesMetricsInBothForms) {
  load_map([](Number x) {
    Gauge("test", "latest").set(x);
    Counter("test", "total").inc(x);
    return x;
  });
  process({windowed(block_of(Number{3}))});
  const fn_api::ProcessBundleResponse response = process({windowed(block_of(Number{4}))}).process_bundle();

  fn_api::InstructionRequest request;
  for (const auto& [id, payload] : response.monitoring_data())
    request.mutable_monitoring_infos()->add_monitoring_info_id(id);
  const fn_api::InstructionResponse described = answer(request);
  portable::MonitoringInfos from_short_forms;
  for (const auto& [id, info] : described.monitoring_infos().monitoring_info())
    (*from_short_forms.Add() = info).set_payload(response.monitoring_data().at(id));
  for (const auto& infos : {response.monitoring_infos(), from_short_forms}) {
    EXPECT_EQ(portable::user_metrics_of(infos).counter("test", "total"), 4);
    EXPECT_EQ(portable::user_metrics_of(infos).gauge("test", "latest"), 4);
  }
}

TEST_F(Harness, AnswersAnUnknownInstructionWithAnError) {
  load_map(twice);
  fn_api::InstructionRequest request;
  request.set_instruction_id("7");
  request.mutable_sample_data();
  EXPECT_EQ(answer(request).instruction_id(), "7");
  EXPECT_THAT(answer(request).error(), HasSubstr("does not know"));
}

TEST_F(Harness, ReshuffleWorksWhereTheRunnerHasNone) {
  const auto build = [](Pipeline& p) { p | GenerateSequence(0, 1) | Reshuffle(); };
  const std::string element = windowed(block_of(Number{9}));
  load("Reshuffle/Scatter", build);
  process({element});
  const std::string pair = std::exchange(runner.output, {}).substr(windowed("").size());
  Decoder in(pair);
  Encoder group;
  group.put_sized(in.get_sized());
  group.put_count(1);
  group.put_sized(in.get_sized());
  load("Reshuffle/Gather", build);
  process({windowed(group.bytes())});
  EXPECT_EQ(runner.output, element);
}

TEST(Target, KnowsThatCheckpointsAreOffInAnySpelling) {
  Pipeline p;
  p | GenerateSequence::from(0);
  const auto commits = [&p](const std::string& option) {
    PipelineOptions options{.runner = "flink"};
    options.cluster.runner_option = {option};
    return portable::Target(builder_of(p).graph(), options).commits();
  };
  EXPECT_TRUE(commits("checkpointingInterval=500"));
  for (const char* option : {"checkpointing_interval=-1", "checkpointingInterval=-1", "checkpointing-interval=-1"})
    EXPECT_FALSE(commits(option)) << option;
}

TEST(Spool, KeepsOrderThroughTheDisk) {
  Spool spool(std::size_t{5} << 20U, "");
  std::string expected;
  for (char letter = 'a'; letter <= 'z'; ++letter) {
    fn_api::Elements elements;
    elements.add_data()->set_data(std::string(700'000, letter));
    expected += elements.data(0).data();
    spool.add("runner", elements);
  }
  FakeRunner runner;
  spool.send(runner);
  EXPECT_TRUE(runner.output == expected);
}

TEST(Inbox, KeepsEarlyInputAndDropsAbandonedInput) {
  Inbox inbox;
  inbox.push("early", {"source", "", "a"});
  inbox.abandon("failed");
  // Kept, the first would leave no room for the second.
  for (int i = 0; i < 2; ++i) inbox.push("failed", {"source", "", std::string(20'000'000, 'b')});
  EXPECT_EQ(inbox.pop("early").bytes, "a");
  inbox.close();
  EXPECT_THROW(inbox.pop("early"), std::runtime_error);
}

TEST_F(Harness, SlotsShareOneCopyOfASideInputThatHasNoToken) {
  load("Step", [](Pipeline& p) {
    const auto side = p | Create<Number>({7}) | AsSingleton();
    p | GenerateSequence(0, 1) | named("Step", Map([](Number x, Number y) { return x + y; }).with_side_inputs(side)) |
        Reshuffle();
  });
  runner.bag = block_of(Number{7});
  for (const char* slot : {"first", "second", "first"}) {
    descriptor_id = slot;
    runner.output.clear();
    ASSERT_EQ(process({windowed(block_of(Number{1}))}).error(), "");
    EXPECT_EQ(runner.output, windowed(block_of(Number{8})));
  }
  EXPECT_EQ(runner.reads, 1);
}

/// The id of each transform, and for a grouping that of its input too, by the transform's name.
std::map<std::string, std::string> ids_in_stream(bool adds_steps) {
  Pipeline p;
  if (adds_steps) p.apply("Other", GenerateSequence(0, 1)) | named("OtherCount", Count::globally());
  PCollection<Number> numbers = p.apply("Numbers", GenerateSequence::from(0));
  if (adds_steps) numbers = numbers | Reshuffle();
  numbers | WindowInto(FixedWindows(Duration(10))) | named("Tally", Count::per_element());
  const portable::Program program(builder_of(p).finish(), {.runner = "dataflow"});
  const model::Pipeline pipeline = submit::translate(program, {});
  std::map<std::string, std::string> ids;
  for (const auto& [id, transform] : pipeline.components().transforms()) {
    const bool is_grouping = transform.spec().urn() == portable::urn::kGroupByKey;
    ids[transform.unique_name()] = is_grouping ? id + transform.inputs().begin()->second : id;
  }
  return ids;
}

TEST(Translation, KeepsNamesAndIdsWhenStepsAreAdded) {
  const std::map<std::string, std::string> before = ids_in_stream(false);
  ASSERT_TRUE(before.contains("Tally"));
  EXPECT_THAT(ids_in_stream(true), testing::IsSupersetOf(before));
}

TEST(Finalizations, WaitForEachCheckpointThatMayBeUnderWay) {
  harness::Finalizations waiting(3);
  ASSERT_TRUE(waiting.add("0", "subtask", {[] {}}));
  EXPECT_TRUE(waiting.take("0").empty());
  for (const std::string bundle : {"1", "2", "3"}) {
    ASSERT_TRUE(waiting.add(bundle, "subtask", {}));
    EXPECT_EQ(waiting.take(bundle).size(), bundle == "3" ? 1U : 0U);
  }
}

TEST(Finalizations, OnFlinkWaitForTheSubtasksNextCheckpoint) {
  harness::Finalizations waiting(1);
  EXPECT_FALSE(waiting.add("idle", "subtask", {}));
  EXPECT_TRUE(waiting.add("first", "subtask", {[] {}}));
  EXPECT_TRUE(waiting.add("same checkpoint", "subtask", {}));
  EXPECT_TRUE(waiting.take("first").empty());
  EXPECT_TRUE(waiting.take("same checkpoint").empty());
  EXPECT_TRUE(waiting.add("elsewhere", "another subtask", {[] {}}));
  EXPECT_TRUE(waiting.take("elsewhere").empty());
  EXPECT_TRUE(waiting.add("next checkpoint", "subtask", {}));
  EXPECT_EQ(waiting.take("next checkpoint").size(), 1U);
}

}  // namespace
}  // namespace millrace::harness

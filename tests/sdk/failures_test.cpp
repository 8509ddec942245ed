#include "support/files.h"
#include "support/pipelines.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using ::testing::Not;

struct Order {
  std::string customer;
  int quantity;
};

int refuse_odd(int x) {
  if (x % 2 != 0) throw std::invalid_argument("odd");
  return x;
}

TEST(Errors, NameTheStepItsLineTheCauseAndTheElement) {
  Pipeline p;
  const auto check = Map([](const Order& order) { return refuse_odd(order.quantity); });
  const std::string line = "failures_test.cpp:" + std::to_string(__LINE__ - 1);
  p | Create<Order>({{"ann", 2}, {"bo\n", 3}}) | named("Check", check);
  const PipelineResult result = p.run();
  EXPECT_THAT(message_of<PipelineError>([&] { result.wait_until_finish(); }),
              Mentions("step \"Check\"", line, ": odd", R"(element: {"bo\n", 3})"));
  EXPECT_EQ(result.state(), JobState::kFailed);
}

TEST(Errors, WithinALibraryTransformGiveTheUsersLine) {
  Pipeline p;
  const auto sum = Sum::globally();
  const std::string line = "failures_test.cpp:" + std::to_string(__LINE__ - 1);
  p | Create({INT32_MAX, 1}) | sum;
  EXPECT_THAT(failure_of(p), Mentions("step \"Sum\"", line, "does not fit"));
}

TEST(Errors, DoNotShowAnElementThatWasMovedFrom) {
  Pipeline p;
  p | Create({"word"}) | ParDo([](std::string&& word) { throw std::runtime_error(std::string(std::move(word))); });
  EXPECT_THAT(failure_of(p), Mentions(": word", "take it by const reference"));
}

TEST(Errors, StopEndlessAndSlowWork) {
  Rendezvous all_started(3);
  Pipeline p({.workers = 3});
  p | Impulse() | FlatMap([&](const Bytes&, Output<int>& out) {
    for (all_started.arrive();;) out.emit(1);
  });
  // A whole batch of these would take longer than the test waits.
  p | Impulse() | FlatMap([](const Bytes&) { return std::vector(1000, 1); }) | ParDo([&](int) {
    all_started.arrive();
    std::this_thread::sleep_for(200ms);
  });
  p | Impulse() | ParDo([&](const Bytes&) {
    all_started.arrive();
    refuse_odd(1);
  });
  EXPECT_THAT(message_of([&] { p.run().wait_until_finish(kPatience); }), Mentions("odd"));
}

TEST(Errors, DownstreamAreNeitherBlamedOnNorSwallowedByTheStepAbove) {
  Pipeline p({.workers = 1, .tuning = {.batch_size = 1}});
  p | Create({1}) | named("Above", FlatMap([](int x, Output<int>& out) {
                            for (int attempt = 0; attempt < 3; ++attempt) {
                              try {
                                out.emit(x);
                              } catch (...) {
                                continue;
                              }
                            }
                          })) |
      named("Below", Map(refuse_odd));
  EXPECT_THAT(failure_of(p), Mentions("step \"Below\""));
}

TEST(Errors, StillTearDownEveryStepThatWasSetUp) {
  struct Resource {
    void setup() const { ++*open; }
    static void process(int x, Output<int>& out) { out.emit(x); }
    void teardown() const {
      --*open;
      throw std::runtime_error("a later failure");
    }
    std::atomic<int>* open;
  };
  std::atomic<int> open = 0;
  Pipeline p;
  p | Create({1}) | ParDo(Resource{&open}) | ParDo(Resource{&open}) | Map(refuse_odd);
  EXPECT_THAT(failure_of(p), Mentions("odd"));
  EXPECT_EQ(open, 0);
}

TEST(Errors, AndDeadLettersHideSecrets) {
  const auto connect = [](const std::string& url) -> int { throw std::runtime_error("cannot reach " + url); };
  Pipeline p({.secrets = {"hunter2"}});
  (p | Create({"db://me:hunter2@host"}) | Map(connect).with_failures()).failures |
      Map([](const Failure<std::string>& failure) {
        return failure.message.find("hunter2") == std::string::npos ? failure.element : "";
      }) |
      Map(connect);
  EXPECT_THAT(failure_of(p), ::testing::AllOf(Mentions("reach db://me:[secret]@host"), Not(Mentions("hunter2"))));
}

TEST(WithFailures, DivertsTheElementAndAllItsPartialOutput) {
  const TupleTag<int> copies("copies");
  const TupleTag<int> once("once");
  for (const PipelineOptions& shape : engine_shapes()) {
    TestPipeline p(shape);
    const auto [outputs, failures] = p | Create({1, 2, 3, 4}) |
                                     named("Copy", ParDo([&](int x, MultiOutput& out) {
                                                     out[once].emit_at(Timestamp(Duration(x)), x);
                                                     for (int i = 0; i < 3000; ++i) out[copies].emit(x);
                                                     refuse_odd(x);
                                                   })
                                                       .with_output_tags(copies, once)
                                                       .with_failures());
    PAssert::that(outputs[copies] | Count::per_element()).contains_in_any_order({{2, 3000}, {4, 3000}});
    PAssert::that(outputs[once] | Map([](int x, Timestamp time) { return x + time.time_since_epoch().count(); }))
        .contains_in_any_order({4, 8});
    PAssert::that(failures).contains_in_any_order({{1, "Copy", "odd"}, {3, "Copy", "odd"}});
    p.run();
  }
}

TEST(WithFailures, KeepsAnElementThatTheFunctionConsumes) {
  TestPipeline p;
  const auto consume = [](std::string&& text) { return std::stoi(std::string(std::move(text))); };
  const auto [numbers, failures] =
      p | Create({"12", "not a number, and too long to be short"}) | Map(consume).with_failures();
  PAssert::that(numbers).is_singleton(12);
  PAssert::that(failures | Map(&Failure<std::string>::element)).is_singleton("not a number, and too long to be short");
  p.run();
}

TEST(WithFailures, DoesNotCatchDownstreamOrFatalErrors) {
  Pipeline downstream({.tuning = {.batch_size = 1}});
  (downstream | Create({1}) | Map([](int x) { return x; }).with_failures()).output | named("Below", Map(refuse_odd));
  EXPECT_THAT(failure_of(downstream), Mentions("step \"Below\""));

  const Shared model([] { return refuse_odd(1); });
  Pipeline fatal;
  fatal | Create({1}) | Map([model](int x) { return x + *model; }).with_failures();
  EXPECT_THAT(failure_of(fatal), Mentions("cannot load a shared resource: odd"));
}

TEST(WithFailures, PastItsLimitStopsTheJobBeforeAnythingIsPublished) {
  for (const Number limit : {2, 3}) {
    const Scratch folder;
    Pipeline p;
    p | Create({"unrelated"}) | TextIO::write(folder.path("other"));
    const auto [kept, failures] = p | Create({1, 2, 3, 5}) | Reshuffle() | Map(refuse_odd).with_failures(limit);
    failures | Map(&Failure<int>::message) | TextIO::write(folder.path("failed")).with_num_shards(1);
    EXPECT_THAT(failure_of(p), Mentions(limit == 2 ? "more than 2 elements failed" : "nothing was thrown"));
    EXPECT_EQ(folder.names().size(), limit == 2 ? 0 : 2);
  }
}

TEST(WithFailures, WarnsIfNothingReadsThem) {
  const CapturedLog log;
  Pipeline p;
  p | Create({1, 3}) | named("Parse", Map(refuse_odd).with_failures());
  p.run().wait_until_finish();
  EXPECT_THAT(log.text(), Mentions("Parse", "2 elements failed"));
}

}  // namespace
}  // namespace millrace::test

#include <gtest/gtest-spi.h>

#include "support/pipelines.h"

namespace millrace::test {
namespace {

class Forgetful {
 public:
  explicit Forgetful(int both = 0) : listed_(both), forgotten_(both) {}
  int sum() const { return listed_ + forgotten_; }

 private:
  int listed_;
  int forgotten_;
  MILLRACE_FIELDS(listed_)
};

struct Lopsided {
  int number;
};

}  // namespace
}  // namespace millrace::test

template <>
struct millrace::Coder<millrace::test::Lopsided> {
  static constexpr std::string_view name = "test.Lopsided";
  static void encode(const test::Lopsided& value, Encoder& out) { millrace::encode(std::pair(value.number, 0), out); }
  static test::Lopsided decode(Decoder& in) { return {millrace::decode<int>(in)}; }
};

namespace millrace::test {
namespace {

template <class Check>
std::string failure_of_assertion(const Strings& elements, const Check& check) {
  TestPipeline p;
  check(PAssert::that(p | Create(elements)));
  return message_of<PipelineError>([&] { p.run(); });
}

TEST(PAssert, ShowsWhatIsMissingAndWhatIsUnexpected) {
  EXPECT_THAT(
      failure_of_assertion({"a", "b", "b", "b"}, [](const auto& that) { that.contains_in_any_order({"a", "b", "c"}); }),
      Mentions("test_pipeline_test.cpp:",
               "expected 3 elements, and found 4\n  missing (1):\n    \"c\"\n"
               "  unexpected (2):\n    \"b\" (2 times)"));
}

TEST(PAssert, FailsEachKindOfCheck) {
  EXPECT_THAT(failure_of_assertion({"a", "a"}, [](const auto& that) { that.is_singleton("a"); }), Mentions("found 2"));
  EXPECT_THAT(failure_of_assertion({"a"}, [](const auto& that) { that.is_empty(); }), Mentions("unexpected (1)"));
  EXPECT_THAT(failure_of_assertion(
                  {"a"}, [](const auto& that) { that.satisfies([](const Strings& all) { return all.empty(); }); }),
              Mentions("false for [\"a\"]"));
}

TEST(PAssert, RunsOnAnEmptyCollection) {
  EXPECT_THAT(failure_of_assertion({}, [](const auto& that) { that.is_singleton("a"); }), Mentions("missing (1)"));
  const auto throws = [](const Strings&) { throw std::runtime_error("it ran"); };
  EXPECT_THAT(failure_of_assertion({}, [&](const auto& that) { that.satisfies(throws); }), Mentions("it ran"));
}

TEST(PAssert, FailsIfItNeverRan) {
  Pipeline p;
  PAssert::that(p | Create({1})).is_singleton(1);
  EXPECT_THAT(message_of([&] { detail::require_assertions_passed(builder_of(p).graph(), {}); }),
              Mentions("PAssert", "never ran"));
}

void forget_to_run() {
  TestPipeline p;
  PAssert::that(p | Create({1})).is_singleton(2);
}

TEST(TestPipeline, FailsTheTestIfItIsNeverRun) { EXPECT_NONFATAL_FAILURE(forget_to_run(), "never run"); }

TEST(TestPipeline, PassesElementsThroughTheirCoders) {
  TestPipeline lossy;
  PAssert::that(lossy | Create({Forgetful(1)}) | Map(&Forgetful::sum)).is_singleton(2);
  EXPECT_THAT(message_of([&] { lossy.run(); }), Mentions("unexpected (1):\n    1"));

  TestPipeline broken;
  broken | Create({Lopsided{1}});
  EXPECT_THAT(message_of([&] { broken.run(); }), Mentions("Create", "Lopsided does not read back what it writes"));
}

TEST(TestPipeline, ShufflesElementsAndGroupedValuesEvenOnOneWorker) {
  TestPipeline p({.workers = 1});
  const auto numbers = p | GenerateSequence(0, 50);
  PAssert::that(numbers).satisfies([](const std::vector<Number>& all) { return !std::ranges::is_sorted(all); });
  const auto groups = numbers | WithKeys([](Number) { return 0; }) | GroupByKey() | Values();
  PAssert::that(groups | Map([](const Iterable<Number>& all) { return std::ranges::is_sorted(all); }))
      .is_singleton(false);
  p.run();
}

}  // namespace
}  // namespace millrace::test

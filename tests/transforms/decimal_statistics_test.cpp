#include "support/files.h"
#include "support/pipelines.h"

namespace millrace::test {
namespace {

using Amount = KV<Decimal, Decimal>;

const Decimal kLargest(std::string(38, '9'));

TEST(DecimalStatistics, AreExactForEachKey) {
  for (const PipelineOptions& shape : engine_shapes()) {
    TestPipeline p(shape);
    const Decimal rate("0.2");
    const auto amounts =
        p |
        Create<Amount>({{Decimal("0.20"), Decimal("0.1")}, {rate, Decimal("0.2")}, {rate, Decimal("0.7")}, {7, -2}});
    PAssert::that(amounts | Sum::per_key()).contains_in_any_order({{rate, 1}, {7, -2}});
    PAssert::that(amounts | Mean::per_key()).contains_in_any_order({{rate, Decimal("0.333333333333333333")}, {7, -2}});
    PAssert::that(amounts | Min::per_key()).contains_in_any_order({{rate, Decimal("0.1")}, {7, -2}});
    PAssert::that(amounts | Max::per_key()).contains_in_any_order({{rate, Decimal("0.7")}, {7, -2}});
    p.run();
  }
}

TEST(DecimalStatistics, NeedOnlyTheirResultToFit) {
  for (const PipelineOptions& shape : engine_shapes()) {
    TestPipeline p(shape);
    const Decimal tiny("1e-38");
    PAssert::that(p | Create({kLargest, tiny, kLargest, -kLargest, -kLargest}) | Sum::globally()).is_singleton(tiny);
    PAssert::that(p | Create({kLargest, kLargest, kLargest}) | Mean::globally()).is_singleton(kLargest);
    p.run();
  }
  Pipeline p;
  p | Create({kLargest, Decimal(1)}) | Sum::globally();
  EXPECT_THAT(failure_of(p), Mentions("Sum", "the sum needs more than the 38 digits"));
}

TEST(DecimalStatistics, GoOnFromACheckpoint) {
  const Scratch checkpoints;
  std::vector<std::string> sums;
  const auto run = [&](const std::vector<Decimal>& amounts, bool finishes) {
    const Channel<Amount> channel;
    Pipeline p({.workers = 1, .checkpoint_dir = checkpoints.root()});
    p | channel.read() | WindowInto(FixedWindows(Duration(1000))) | Sum::per_key() |
        Map([&sums](const Amount& sum) { return sums.emplace_back(fmt::format("{} {}", sum.key, sum.value)); });
    for (const Decimal& amount : amounts) channel.push({Decimal(finishes ? "1.5" : "1.50"), amount}, at(0));
    if (finishes) channel.close();
    const PipelineResult result = p.run();
    if (!finishes) result.stop();
    result.wait_until_finish();
  };
  run({kLargest, Decimal("0.1")}, false);
  run({-kLargest, Decimal("0.2")}, true);
  EXPECT_THAT(sums, ::testing::ElementsAre("1.5 0.3"));
}

}  // namespace
}  // namespace millrace::test

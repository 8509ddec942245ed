#include "support/files.h"
#include "support/pipelines.h"

namespace millrace::test {
namespace {

struct Sale {
  std::string region;
  Number quantity = 0;
  std::optional<double> discount{};
};

/// The last region has no discounts.
Sale sale_of(std::uint64_t seed, Number row) {
  const std::uint64_t bits = detail::hash_combine(seed, static_cast<std::uint64_t>(row));
  const std::uint64_t region = bits % 40;
  const bool has_discount = region != 39 && (bits >> 8U) % 3 != 0;
  return {"region " + std::to_string(region), static_cast<Number>((bits >> 16U) % 100) - 50,
          has_discount ? std::optional(static_cast<double>((bits >> 32U) % 8) / 4) : std::nullopt};
}

TEST(Aggregate, OfRandomRowsAgreesWithALoop) {
  using Totals = std::tuple<Number, Number, Number, Number, std::optional<double>, std::optional<double>, Number>;
  const std::vector<PipelineOptions> shapes = engine_shapes();
  for (std::uint64_t seed = 0; seed < random_cases(shapes.size()); ++seed) {
    constexpr Number kRows = 3'000;
    std::map<std::string, Totals> by_region;
    for (Number row = 0; row < kRows; ++row) {
      const Sale sale = sale_of(seed, row);
      auto& [count, sum, least, discounts, mean, most, bits] = by_region[sale.region];
      least = ++count == 1 ? sale.quantity : std::min(least, sale.quantity);
      sum += sale.quantity;
      bits ^= sale.quantity;
      if (!sale.discount) continue;
      ++discounts;
      mean = mean.value_or(0) + *sale.discount;
      most = std::max(most, sale.discount);
    }
    std::vector<KV<std::string, Totals>> expected;
    for (auto& [region, totals] : by_region) {
      if (auto& mean = std::get<4>(totals)) *mean /= static_cast<double>(std::get<3>(totals));
      expected.push_back({region, totals});
    }

    Pipeline p(shapes[seed % shapes.size()]);
    const auto totals =
        p | GenerateSequence(0, kRows) | Map([seed](Number row) { return sale_of(seed, row); }) |
        Aggregate::by(&Sale::region)
            .with(Count::all(), Sum::of(&Sale::quantity), Min::of(&Sale::quantity), Count::of(&Sale::discount),
                  Mean::of(&Sale::discount), Max::of(&Sale::discount), Combine::of(&Sale::quantity, std::bit_xor()));
    EXPECT_TRUE(run_sorted(p, totals) == expected) << seed;
  }
}

TEST(Aggregate, OfNothingHasAResultOnlyIfEachPartHas) {
  TestPipeline p;
  const auto none = p | Create(std::vector<Sale>());
  PAssert::that(none | Aggregate::globally().with(Count::all(), Sum::of(&Sale::quantity)))
      .contains_in_any_order({{0, 0}});
  PAssert::that(none | Aggregate::globally().with(Count::all(), Max::of(&Sale::quantity)) | Count::globally())
      .contains_in_any_order({0});
  p.run();
}

TEST(Aggregate, RefusesTheCheckpointOfOtherPartsOfTheSameTypes) {
  using namespace std::chrono_literals;
  const Scratch folder;
  const auto deploy = [&folder](const auto& part) {
    Pipeline p({.checkpoint_dir = folder.path("state")});
    std::atomic<Number> seen = 0;
    p | GenerateSequence::from(0) | Map([&seen](Number x) { return seen = x; }) |
        WindowInto(FixedWindows(24h * 365 * 1000)) | Aggregate::by([](Number) { return 0; }).with(part);
    const PipelineResult job = p.run();
    eventually([&] { return seen > 0 || job.state() != JobState::kRunning; });
    job.stop();
    job.wait_until_finish();
  };
  deploy(Min::of(std::identity()));
  EXPECT_THAT(message_of<PipelineError>([&] { deploy(Max::of(std::identity())); }),
              Mentions("Combine Min", "Combine Max"));
}

}  // namespace
}  // namespace millrace::test

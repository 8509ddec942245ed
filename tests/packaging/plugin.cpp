// Much of the API within a shared library, to show that it compiles and links with the user's toolchain.
#include <millrace/millrace.h>
#include <millrace/testing.h>

#include <map>
#include <string>

namespace mr = millrace;

namespace {

struct Sale {
  std::string region;
  std::optional<std::int64_t> cents;
  std::map<std::string, int> tags;
};

}  // namespace

void check_sales() {
  mr::TestPipeline p;
  const auto [sales, failures] =
      p | mr::Create({"north=5", "south=7", "north=x"}) | mr::Regex::matches_kv("(\\w+)=(\\w+)", 1, 2) |
      mr::Map([](const auto& pair) { return Sale{pair.key, std::stoll(pair.value), {}}; }).with_failures();
  const auto by_region = sales | mr::WithKeys(&Sale::region);
  const auto totals =
      by_region | mr::MapValues([](const Sale& sale) { return sale.cents.value_or(0); }) | mr::Sum::per_key();
  const auto joined = std::tuple(by_region, totals) | mr::Join::left_outer();
  mr::PAssert::that(totals).contains_in_any_order({{"north", 5}, {"south", 7}});
  mr::PAssert::that(joined | mr::Count::globally()).is_singleton(2);
  mr::PAssert::that(failures | mr::Count::globally()).is_singleton(1);
  mr::PAssert::that(totals | mr::Values() | mr::Top::largest(1)).is_singleton({7});
  p.run();
}

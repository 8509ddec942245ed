// Jobs that choose or order rows, and leave them as they are.
#include <chrono>
#include <cstdint>
#include <string>
#include <tuple>

#include "job.h"

namespace batch {
namespace {

namespace sort_purchases {

struct Purchase {
  std::int64_t id = 0;
  std::chrono::sys_days day;
  std::string customer;
  double price = 0;
};

void build(mr::Pipeline& p, const Paths& paths) {
  p | mr::CsvIO::read<Purchase>(paths.table("purchases.csv")) |
      mr::ParquetIO::write(paths.output).sorted_by([](const Purchase& purchase) {
        return std::tuple(purchase.customer, purchase.day);
      });
}

}  // namespace sort_purchases

namespace narrow_range {

struct Item {
  std::int64_t l_orderkey = 0;
  std::int64_t l_partkey = 0;
  std::chrono::sys_days l_shipdate;
  std::string l_comment;
};

void build(mr::Pipeline& p, const Paths& paths) {
  p |
      mr::ParquetIO::read<Item>(paths.table("lineitem.parquet"))
          .where(&Item::l_orderkey, mr::between(1'000'000, 1'060'000)) |
      mr::ParquetIO::write(paths.output);
}

}  // namespace narrow_range

const Job kSortPurchases("sort_purchases", sort_purchases::build);
const Job kNarrowRange("narrow_range", narrow_range::build);

}  // namespace
}  // namespace batch

// TPC-H queries 4, 12, 13 and 14.
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <utility>

#include "job.h"

namespace batch {
namespace {

using namespace std::chrono_literals;
using Date = std::chrono::sys_days;
using Id = std::int64_t;

namespace q4 {

struct Order {
  Id o_orderkey = 0;
  Date o_orderdate;
  std::string o_orderpriority;
};

struct Item {
  Id l_orderkey = 0;
  Date l_commitdate;
  Date l_receiptdate;
};

struct LateOrders {
  std::string o_orderpriority;
  std::int64_t order_count = 0;
};

void build(mr::Pipeline& p, const Paths& paths) {
  const auto orders =
      p.apply(mr::ParquetIO::read<Order>(paths.table("orders.parquet"))
                  .where(&Order::o_orderdate, mr::between(Date(1993y / 7 / 1), Date(1993y / 9 / 30))))
          .apply(mr::Map([](const Order& order) { return mr::KV{order.o_orderkey, order.o_orderpriority}; }));
  const auto late_items =
      p.apply(mr::ParquetIO::read<Item>(paths.table("lineitem.parquet")))
          .apply(mr::Filter([](const Item& item) { return item.l_commitdate < item.l_receiptdate; }))
          .apply(mr::WithKeys(&Item::l_orderkey));
  (std::tuple(orders, late_items) | mr::Join::semi())
      .apply(mr::Values())
      .apply(mr::Count::per_element())
      .apply(mr::Map([](const mr::KV<std::string, std::int64_t>& count) { return LateOrders{count.key, count.value}; }))
      .apply(mr::CsvIO::write(paths.output).with_num_shards(1));
}

}  // namespace q4

namespace q12 {

struct Order {
  Id o_orderkey = 0;
  std::string o_orderpriority;
};

struct Item {
  Id l_orderkey = 0;
  std::string l_shipmode;
  Date l_shipdate;
  Date l_commitdate;
  Date l_receiptdate;
};

struct LateLines {
  std::string l_shipmode;
  std::int64_t high_line_count = 0;
  std::int64_t low_line_count = 0;
};

void build(mr::Pipeline& p, const Paths& paths) {
  const auto urgency =
      p.apply(mr::ParquetIO::read<Order>(paths.table("orders.parquet"))).apply(mr::Map([](const Order& order) {
        return mr::KV{order.o_orderkey, order.o_orderpriority == "1-URGENT" || order.o_orderpriority == "2-HIGH"};
      }));
  const auto modes = p.apply(mr::ParquetIO::read<Item>(paths.table("lineitem.parquet")))
                         .apply(mr::Filter([](const Item& item) {
                           return item.l_receiptdate >= Date(1994y / 1 / 1) &&
                                  item.l_receiptdate < Date(1995y / 1 / 1) && item.l_commitdate < item.l_receiptdate &&
                                  item.l_shipdate < item.l_commitdate &&
                                  (item.l_shipmode == "MAIL" || item.l_shipmode == "SHIP");
                         }))
                         .apply(mr::Map([](const Item& item) { return mr::KV{item.l_orderkey, item.l_shipmode}; }));
  using Line = std::pair<std::string, bool>;
  (std::tuple(modes, urgency) | mr::Join::inner())
      .apply(mr::Values())
      .apply(mr::Aggregate::by(&Line::first).with(mr::Count::of(&Line::second), mr::Count::all()))
      .apply(mr::Map([](const mr::KV<std::string, std::tuple<std::int64_t, std::int64_t>>& counts) {
        const auto [high, all] = counts.value;
        return LateLines{counts.key, high, all - high};
      }))
      .apply(mr::CsvIO::write(paths.output).with_num_shards(1));
}

}  // namespace q12

namespace q13 {

struct Customer {
  Id c_custkey = 0;
};

struct Order {
  Id o_custkey = 0;
  std::string o_comment;
};

struct Spread {
  std::int64_t c_count = 0;
  std::int64_t custdist = 0;
};

bool is_ordinary(const Order& order) {
  const std::size_t special = order.o_comment.find("special");
  return special == std::string::npos || order.o_comment.find("requests", special + 7) == std::string::npos;
}

void build(mr::Pipeline& p, const Paths& paths) {
  const auto customers =
      p | mr::ParquetIO::read<Customer>(paths.table("customer.parquet")) | mr::WithKeys(&Customer::c_custkey);
  const auto order_counts = p | mr::ParquetIO::read<Order>(paths.table("orders.parquet")) | mr::Filter(is_ordinary) |
                            mr::Map(&Order::o_custkey) | mr::Count::per_element();
  (std::tuple(customers, order_counts) | mr::Join::left_outer())
      .apply(mr::Map([](const mr::KV<Id, std::pair<Customer, std::optional<std::int64_t>>>& row) {
        return row.value.second.value_or(0);
      }))
      .apply(mr::Count::per_element())
      .apply(mr::Map([](const mr::KV<std::int64_t, std::int64_t>& count) { return Spread{count.key, count.value}; }))
      .apply(mr::CsvIO::write(paths.output).with_num_shards(1));
}

}  // namespace q13

namespace q14 {

struct Part {
  Id p_partkey = 0;
  std::string p_type;
};

struct Item {
  Id l_partkey = 0;
  double l_extendedprice = 0;
  double l_discount = 0;
  Date l_shipdate;
};

struct Sale {
  double revenue = 0;
  double promoted_revenue = 0;
};

struct Share {
  double promo_revenue = 0;
};

void build(mr::Pipeline& p, const Paths& paths) {
  const auto promoted =
      p.apply(mr::ParquetIO::read<Part>(paths.table("part.parquet")))
          .apply(mr::Map([](const Part& part) { return mr::KV{part.p_partkey, part.p_type.starts_with("PROMO")}; }))
          .apply(mr::AsMap());
  const auto to_sale = [](const Item& item, const mr::MapView<Id, bool>& is_promoted) {
    const double revenue = item.l_extendedprice * (1 - item.l_discount);
    return Sale{revenue, is_promoted.at(item.l_partkey) ? revenue : 0};
  };
  p.apply(mr::ParquetIO::read<Item>(paths.table("lineitem.parquet"))
              .where(&Item::l_shipdate, mr::between(Date(1995y / 9 / 1), Date(1995y / 9 / 30))))
      .apply(mr::Map(to_sale).with_side_inputs(promoted))
      .apply(mr::Aggregate::globally().with(mr::Sum::of(&Sale::promoted_revenue), mr::Sum::of(&Sale::revenue)))
      .apply(mr::Map(
          [](const std::tuple<double, double>& sums) { return Share{100 * std::get<0>(sums) / std::get<1>(sums)}; }))
      .apply(mr::CsvIO::write(paths.output).with_num_shards(1));
}

}  // namespace q14

const Job kQ4("tpch_q4", q4::build);
const Job kQ12("tpch_q12", q12::build);
const Job kQ13("tpch_q13", q13::build);
const Job kQ14("tpch_q14", q14::build);

}  // namespace
}  // namespace batch

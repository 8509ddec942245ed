// TPC-H queries 1, 3 and 5. The benchmark's part `compile` times this file, so other queries go elsewhere.
#include <chrono>
#include <cstdint>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "job.h"

namespace batch {
namespace {

using namespace std::chrono_literals;
using Date = std::chrono::sys_days;
using Id = std::int64_t;

namespace q1 {

struct Item {
  std::string l_returnflag;
  std::string l_linestatus;
  double l_quantity = 0;
  double l_extendedprice = 0;
  double l_discount = 0;
  double l_tax = 0;
  Date l_shipdate;
};

struct Totals {
  double quantity = 0;
  double base_price = 0;
  double discounted_price = 0;
  double charge = 0;
  double discount = 0;
  std::int64_t count = 0;
};

struct Summary {
  std::string l_returnflag;
  std::string l_linestatus;
  double sum_qty = 0;
  double sum_base_price = 0;
  double sum_disc_price = 0;
  double sum_charge = 0;
  double avg_qty = 0;
  double avg_price = 0;
  double avg_disc = 0;
  std::int64_t count_order = 0;
};

using StatusTotals = mr::KV<std::pair<std::string, std::string>, Totals>;

void build(mr::Pipeline& p, const Paths& paths) {
  const auto to_totals = [](const Item& item) {
    const double discounted = item.l_extendedprice * (1 - item.l_discount);
    return StatusTotals{
        {item.l_returnflag, item.l_linestatus},
        {item.l_quantity, item.l_extendedprice, discounted, discounted * (1 + item.l_tax), item.l_discount, 1}};
  };
  const auto add = [](const Totals& a, const Totals& b) {
    return Totals{a.quantity + b.quantity, a.base_price + b.base_price, a.discounted_price + b.discounted_price,
                  a.charge + b.charge,     a.discount + b.discount,     a.count + b.count};
  };
  const auto to_summary = [](const StatusTotals& group) {
    const auto& [status, sum] = group;
    const auto count = static_cast<double>(sum.count);
    return Summary{status.first,         status.second, sum.quantity,         sum.base_price,
                   sum.discounted_price, sum.charge,    sum.quantity / count, sum.base_price / count,
                   sum.discount / count, sum.count};
  };
  p.apply(mr::ParquetIO::read<Item>(paths.table("lineitem.parquet")))
      .apply(mr::Filter([](const Item& item) { return item.l_shipdate <= Date(1998y / 9 / 2); }))
      .apply(mr::Map(to_totals))
      .apply(mr::Combine::per_key(add))
      .apply(mr::Map(to_summary))
      .apply(mr::CsvIO::write(paths.output).with_num_shards(1));
}

}  // namespace q1

namespace q3 {

constexpr Date kDay = 1995y / 3 / 15;

struct Customer {
  Id c_custkey = 0;
  std::string c_mktsegment;
};

struct Order {
  Id o_orderkey = 0;
  Id o_custkey = 0;
  Date o_orderdate;
  int o_shippriority = 0;
};

struct Item {
  Id l_orderkey = 0;
  double l_extendedprice = 0;
  double l_discount = 0;
  Date l_shipdate;
};

struct Unshipped {
  Id l_orderkey = 0;
  double revenue = 0;
  Date o_orderdate;
  int o_shippriority = 0;
};

bool comes_first(const Unshipped& a, const Unshipped& b) {
  return std::tuple(-a.revenue, a.o_orderdate, a.l_orderkey) < std::tuple(-b.revenue, b.o_orderdate, b.l_orderkey);
}

void build(mr::Pipeline& p, const Paths& paths) {
  const auto customers =
      p.apply(mr::ParquetIO::read<Customer>(paths.table("customer.parquet")))
          .apply(mr::Filter([](const Customer& customer) { return customer.c_mktsegment == "BUILDING"; }))
          .apply(mr::Map([](const Customer& customer) { return mr::KV{customer.c_custkey, true}; }));
  const auto orders = p.apply(mr::ParquetIO::read<Order>(paths.table("orders.parquet")))
                          .apply(mr::Filter([](const Order& order) { return order.o_orderdate < kDay; }))
                          .apply(mr::WithKeys(&Order::o_custkey));
  const auto revenues = p.apply(mr::ParquetIO::read<Item>(paths.table("lineitem.parquet")))
                            .apply(mr::Filter([](const Item& item) { return item.l_shipdate > kDay; }))
                            .apply(mr::Map([](const Item& item) {
                              return mr::KV{item.l_orderkey, item.l_extendedprice * (1 - item.l_discount)};
                            }));

  const auto their_orders = (std::tuple(orders, customers) | mr::Join::inner())
                                .apply(mr::Map([](const mr::KV<Id, std::pair<Order, bool>>& row) {
                                  return mr::KV{row.value.first.o_orderkey, row.value.first};
                                }));
  (std::tuple(revenues, their_orders) | mr::Join::inner())
      .apply(mr::Map([](const mr::KV<Id, std::pair<double, Order>>& row) {
        const auto& [revenue, order] = row.value;
        return mr::KV{std::tuple(row.key, order.o_orderdate, order.o_shippriority), revenue};
      }))
      .apply(mr::Sum::per_key())
      .apply(mr::Map([](const mr::KV<std::tuple<Id, Date, int>, double>& sum) {
        const auto& [order, date, priority] = sum.key;
        return Unshipped{order, sum.value, date, priority};
      }))
      .apply(mr::Top::smallest(10, comes_first))
      .apply(mr::FlatMap([](const std::vector<Unshipped>& top) { return top; }))
      .apply(mr::CsvIO::write(paths.output).with_num_shards(1));
}

}  // namespace q3

namespace q5 {

struct Region {
  Id r_regionkey = 0;
  std::string r_name;
};

struct Nation {
  Id n_nationkey = 0;
  Id n_regionkey = 0;
  std::string n_name;
};

struct Supplier {
  Id s_suppkey = 0;
  Id s_nationkey = 0;
};

struct Customer {
  Id c_custkey = 0;
  Id c_nationkey = 0;
};

struct Order {
  Id o_orderkey = 0;
  Id o_custkey = 0;
  Date o_orderdate;
};

struct Item {
  Id l_orderkey = 0;
  Id l_suppkey = 0;
  double l_extendedprice = 0;
  double l_discount = 0;
};

struct Volume {
  std::string n_name;
  double revenue = 0;
};

using Names = mr::MapView<Id, std::string>;

auto asian_nations(mr::Pipeline& p, const Paths& paths) {
  const auto regions =
      p.apply(mr::ParquetIO::read<Region>(paths.table("region.parquet")))
          .apply(mr::Map([](const Region& region) { return mr::KV{region.r_regionkey, region.r_name}; }))
          .apply(mr::AsMap());
  const auto is_asian = [](const Nation& nation, const Names& names) { return names.at(nation.n_regionkey) == "ASIA"; };
  return p.apply(mr::ParquetIO::read<Nation>(paths.table("nation.parquet")))
      .apply(mr::Filter(is_asian).with_side_inputs(regions))
      .apply(mr::Map([](const Nation& nation) { return mr::KV{nation.n_nationkey, nation.n_name}; }))
      .apply(mr::AsMap());
}

void build(mr::Pipeline& p, const Paths& paths) {
  const auto nations = asian_nations(p, paths);
  const auto is_asian = [](const Customer& customer, const Names& asia) { return asia.contains(customer.c_nationkey); };
  const auto customers =
      p.apply(mr::ParquetIO::read<Customer>(paths.table("customer.parquet")))
          .apply(mr::Filter(is_asian).with_side_inputs(nations))
          .apply(mr::Map([](const Customer& customer) { return mr::KV{customer.c_custkey, customer.c_nationkey}; }));
  const auto orders = p.apply(mr::ParquetIO::read<Order>(paths.table("orders.parquet")))
                          .apply(mr::Filter([](const Order& order) {
                            return order.o_orderdate >= Date(1994y / 1 / 1) && order.o_orderdate < Date(1995y / 1 / 1);
                          }))
                          .apply(mr::Map([](const Order& order) { return mr::KV{order.o_custkey, order.o_orderkey}; }));
  const auto items =
      p.apply(mr::ParquetIO::read<Item>(paths.table("lineitem.parquet"))).apply(mr::WithKeys(&Item::l_orderkey));
  const auto suppliers =
      p.apply(mr::ParquetIO::read<Supplier>(paths.table("supplier.parquet")))
          .apply(mr::Map([](const Supplier& supplier) { return mr::KV{supplier.s_suppkey, supplier.s_nationkey}; }))
          .apply(mr::AsMap());

  const auto nation_of_order =
      (std::tuple(orders, customers) | mr::Join::inner()).apply(mr::Map([](const mr::KV<Id, std::pair<Id, Id>>& row) {
        return mr::KV{row.value.first, row.value.second};
      }));
  const auto local_revenue = [](const mr::KV<Id, std::pair<Item, Id>>& row,
                                const mr::MapView<Id, Id>& nation_of_supplier, mr::Output<mr::KV<Id, double>>& out) {
    const auto& [item, nation] = row.value;
    if (nation_of_supplier.at(item.l_suppkey) == nation)
      out.emit({nation, item.l_extendedprice * (1 - item.l_discount)});
  };
  const auto to_volume = [](const mr::KV<Id, double>& sum, const Names& asia) {
    return Volume{asia.at(sum.key), sum.value};
  };
  (std::tuple(items, nation_of_order) | mr::Join::inner())
      .apply(mr::FlatMap(local_revenue).with_side_inputs(suppliers))
      .apply(mr::Sum::per_key())
      .apply(mr::Map(to_volume).with_side_inputs(nations))
      .apply(mr::CsvIO::write(paths.output).with_num_shards(1));
}

}  // namespace q5

const Job kQ1("tpch_q1", q1::build);
const Job kQ3("tpch_q3", q3::build);
const Job kQ5("tpch_q5", q5::build);

}  // namespace
}  // namespace batch

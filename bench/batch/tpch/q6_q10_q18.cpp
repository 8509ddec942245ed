// TPC-H queries 6, 10 and 18.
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

namespace q6 {

struct Item {
  double l_quantity = 0;
  double l_extendedprice = 0;
  double l_discount = 0;
  Date l_shipdate;
};

struct Forecast {
  double revenue = 0;
};

void build(mr::Pipeline& p, const Paths& paths) {
  p.apply(mr::ParquetIO::read<Item>(paths.table("lineitem.parquet")))
      .apply(mr::Filter([](const Item& item) {
        return item.l_shipdate >= Date(1994y / 1 / 1) && item.l_shipdate < Date(1995y / 1 / 1) &&
               item.l_discount >= 0.05 && item.l_discount <= 0.07 && item.l_quantity < 24;
      }))
      .apply(mr::Map([](const Item& item) { return item.l_extendedprice * item.l_discount; }))
      .apply(mr::Sum::globally())
      .apply(mr::Map([](double revenue) { return Forecast{revenue}; }))
      .apply(mr::CsvIO::write(paths.output).with_num_shards(1));
}

}  // namespace q6

namespace q10 {

struct Nation {
  Id n_nationkey = 0;
  std::string n_name;
};

struct Customer {
  Id c_custkey = 0;
  std::string c_name;
  double c_acctbal = 0;
  Id c_nationkey = 0;
  std::string c_address;
  std::string c_phone;
  std::string c_comment;
};

struct Order {
  Id o_orderkey = 0;
  Id o_custkey = 0;
  Date o_orderdate;
};

struct Item {
  Id l_orderkey = 0;
  double l_extendedprice = 0;
  double l_discount = 0;
  std::string l_returnflag;
};

struct Loss {
  Id c_custkey = 0;
  std::string c_name;
  double revenue = 0;
  double c_acctbal = 0;
  std::string n_name;
  std::string c_address;
  std::string c_phone;
  std::string c_comment;
};

bool comes_first(const Loss& a, const Loss& b) {
  return std::tuple(-a.revenue, a.c_custkey) < std::tuple(-b.revenue, b.c_custkey);
}

Loss to_loss(const mr::KV<Id, std::pair<Customer, double>>& row, const mr::MapView<Id, std::string>& nations) {
  const auto& [customer, revenue] = row.value;
  return {customer.c_custkey, customer.c_name,  revenue,           customer.c_acctbal, nations.at(customer.c_nationkey),
          customer.c_address, customer.c_phone, customer.c_comment};
}

void build(mr::Pipeline& p, const Paths& paths) {
  const auto nations =
      p.apply(mr::ParquetIO::read<Nation>(paths.table("nation.parquet")))
          .apply(mr::Map([](const Nation& nation) { return mr::KV{nation.n_nationkey, nation.n_name}; }))
          .apply(mr::AsMap());
  const auto customers =
      p.apply(mr::ParquetIO::read<Customer>(paths.table("customer.parquet"))).apply(mr::WithKeys(&Customer::c_custkey));
  const auto orders = p.apply(mr::ParquetIO::read<Order>(paths.table("orders.parquet")))
                          .apply(mr::Filter([](const Order& order) {
                            return order.o_orderdate >= Date(1993y / 10 / 1) && order.o_orderdate < Date(1994y / 1 / 1);
                          }))
                          .apply(mr::Map([](const Order& order) { return mr::KV{order.o_orderkey, order.o_custkey}; }));
  const auto returns = p.apply(mr::ParquetIO::read<Item>(paths.table("lineitem.parquet")))
                           .apply(mr::Filter([](const Item& item) { return item.l_returnflag == "R"; }))
                           .apply(mr::Map([](const Item& item) {
                             return mr::KV{item.l_orderkey, item.l_extendedprice * (1 - item.l_discount)};
                           }));

  const auto lost_by_customer = (std::tuple(returns, orders) | mr::Join::inner())
                                    .apply(mr::Map([](const mr::KV<Id, std::pair<double, Id>>& row) {
                                      return mr::KV{row.value.second, row.value.first};
                                    }))
                                    .apply(mr::Sum::per_key());
  (std::tuple(customers, lost_by_customer) | mr::Join::inner())
      .apply(mr::Map(to_loss).with_side_inputs(nations))
      .apply(mr::Top::smallest(20, comes_first))
      .apply(mr::FlatMap([](const std::vector<Loss>& top) { return top; }))
      .apply(mr::CsvIO::write(paths.output).with_num_shards(1));
}

}  // namespace q10

namespace q18 {

struct Customer {
  Id c_custkey = 0;
  std::string c_name;
};

struct Order {
  Id o_orderkey = 0;
  Id o_custkey = 0;
  Date o_orderdate;
  double o_totalprice = 0;
};

struct Item {
  Id l_orderkey = 0;
  double l_quantity = 0;
};

struct LargeOrder {
  std::string c_name;
  Id c_custkey = 0;
  Id o_orderkey = 0;
  Date o_orderdate;
  double o_totalprice = 0;
  double quantity = 0;
};

bool comes_first(const LargeOrder& a, const LargeOrder& b) {
  return std::tuple(-a.o_totalprice, a.o_orderdate, a.o_orderkey) <
         std::tuple(-b.o_totalprice, b.o_orderdate, b.o_orderkey);
}

void build(mr::Pipeline& p, const Paths& paths) {
  const auto names =
      p.apply(mr::ParquetIO::read<Customer>(paths.table("customer.parquet")))
          .apply(mr::Map([](const Customer& customer) { return mr::KV{customer.c_custkey, customer.c_name}; }));
  const auto orders =
      p.apply(mr::ParquetIO::read<Order>(paths.table("orders.parquet"))).apply(mr::WithKeys(&Order::o_orderkey));
  const auto large_quantities =
      p.apply(mr::ParquetIO::read<Item>(paths.table("lineitem.parquet")))
          .apply(mr::Map([](const Item& item) { return mr::KV{item.l_orderkey, item.l_quantity}; }))
          .apply(mr::Sum::per_key())
          .apply(mr::Filter([](const mr::KV<Id, double>& sum) { return sum.value > 300; }));

  using OrderQuantity = std::pair<Order, double>;
  const auto large_orders = (std::tuple(orders, large_quantities) | mr::Join::inner())
                                .apply(mr::Map([](const mr::KV<Id, OrderQuantity>& row) {
                                  return mr::KV{row.value.first.o_custkey, row.value};
                                }));
  (std::tuple(names, large_orders) | mr::Join::inner())
      .apply(mr::Map([](const mr::KV<Id, std::pair<std::string, OrderQuantity>>& row) {
        const auto& [order, quantity] = row.value.second;
        return LargeOrder{row.value.first, row.key, order.o_orderkey, order.o_orderdate, order.o_totalprice, quantity};
      }))
      .apply(mr::Top::smallest(100, comes_first))
      .apply(mr::FlatMap([](const std::vector<LargeOrder>& top) { return top; }))
      .apply(mr::CsvIO::write(paths.output).with_num_shards(1));
}

}  // namespace q18

const Job kQ6("tpch_q6", q6::build);
const Job kQ10("tpch_q10", q10::build);
const Job kQ18("tpch_q18", q18::build);

}  // namespace
}  // namespace batch

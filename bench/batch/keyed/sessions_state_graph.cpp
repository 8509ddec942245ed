// Jobs that do more for each key than one aggregate: sessions, state, and rounds of joins.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <limits>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "job.h"

namespace batch {
namespace {

using namespace std::chrono_literals;

namespace sessions {

constexpr auto kGap = 30min;

struct Click {
  std::string visitor;
  mr::Timestamp time;
};

struct Visit {
  std::string visitor;
  mr::Timestamp first_click;
  mr::Timestamp last_click;
  std::int64_t clicks = 0;
};

void build(mr::Pipeline& p, const Paths& paths) {
  p.apply(mr::ParquetIO::read<Click>(paths.table("clicks.parquet")))
      .apply(mr::WithTimestamps([](const Click& click) { return click.time; }))
      .apply(mr::Map(&Click::visitor))
      .apply(mr::WindowInto(mr::Sessions(kGap)))
      .apply(mr::Count::per_element())
      .apply(mr::Map([](const mr::KV<std::string, std::int64_t>& count, const mr::Window& session) {
        return Visit{count.key, session.start, session.end - kGap, count.value};
      }))
      .apply(mr::WindowInto(mr::GlobalWindows()))
      .apply(mr::ParquetIO::write(paths.output));
}

}  // namespace sessions

namespace stateful_balances {

struct Payment {
  std::string account;
  std::int64_t serial = 0;
  std::int64_t cents = 0;
};

struct Balance {
  std::string account;
  std::int64_t closing = 0;
  std::int64_t lowest = std::numeric_limits<std::int64_t>::max();
};

/// Replays each account's payments in order, once all of them have come.
struct ReplayPayments {
  struct State {
    mr::BagState<std::pair<std::int64_t, std::int64_t>> payments{"payments"};
  };

  static void process(const mr::KV<std::string, Payment>& payment, State& state) {
    state.payments.add({payment.value.serial, payment.value.cents});
  }

  static void on_window_expiration(const std::string& account, State& state, mr::Output<Balance>& out) {
    auto payments = state.payments.take();
    std::ranges::sort(payments);
    Balance balance{account};
    for (const auto& [serial, cents] : payments) {
      balance.closing += cents;
      balance.lowest = std::min(balance.lowest, balance.closing);
    }
    out.emit(std::move(balance));
  }
};

void build(mr::Pipeline& p, const Paths& paths) {
  p | mr::ParquetIO::read<Payment>(paths.table("payments.parquet")) | mr::WithKeys(&Payment::account) |
      mr::ParDo(ReplayPayments{}) | mr::ParquetIO::write(paths.output);
}

}  // namespace stateful_balances

namespace pagerank {

constexpr int kRounds = 5;

using Page = std::int64_t;

struct Edge {
  Page source = 0;
  Page target = 0;
};

struct Link {
  Page target = 0;
  double weight = 0;
};

struct Rank {
  Page page = 0;
  double rank = 0;
};

void build(mr::Pipeline& p, const Paths& paths) {
  const auto edges =
      p.apply(mr::ParquetIO::read<Edge>(paths.table("edges.parquet"))).apply(mr::Map([](const Edge& edge) {
        return mr::KV{edge.source, edge.target};
      }));
  const auto degrees = edges | mr::Count::per_key();
  const auto to_link = [](const std::pair<Page, std::int64_t>& edge) {
    return Link{edge.first, 1 / static_cast<double>(edge.second)};
  };
  const auto links = std::tuple(edges, degrees) | mr::Join::inner() | mr::MapValues(to_link);

  const auto to_share = [](const mr::KV<Page, std::pair<Link, double>>& row) {
    const auto& [link, rank] = row.value;
    return mr::KV{link.target, rank * link.weight};
  };
  auto ranks = degrees | mr::MapValues([](std::int64_t) { return 1.0; });
  for (int round = 0; round < kRounds; ++round) {
    ranks = std::tuple(links, ranks) | mr::Join::inner() | mr::Map(to_share) | mr::Sum::per_key() |
            mr::MapValues([](double shares) { return 0.15 + 0.85 * shares; });
  }
  ranks | mr::Map([](const mr::KV<Page, double>& rank) { return Rank{rank.key, rank.value}; }) |
      mr::ParquetIO::write(paths.output);
}

}  // namespace pagerank

const Job kSessions("sessions", sessions::build);
const Job kStatefulBalances("stateful_balances", stateful_balances::build);
const Job kPageRank("pagerank", pagerank::build);

}  // namespace
}  // namespace batch

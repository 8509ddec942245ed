// Queries 1, 5, 8 and 11 by hand, or only the generator. Each of two threads takes half of the events, in order.
// Usage: nexmark_loop QUERY|generator EVENTS
#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <future>
#include <string>
#include <utility>
#include <vector>

#include "digest.h"

namespace nexmark {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t kEventsPerSlide = 5000 * kEventsPerMillisecond;
constexpr std::int64_t kEventsPerWindow = 2 * kEventsPerSlide;
constexpr Duration kGap = 10s;

struct Session {
  Timestamp first;
  Timestamp last;
  std::int64_t bids;
};

struct Totals {
  void add(std::uint64_t digest) {
    ++results;
    checksum += digest;
  }
  void add(std::int64_t bidder, const Session& session) { add(digest(bidder, session.bids, session.last + kGap)); }

  std::int64_t results = 0;
  std::uint64_t checksum = 0;
  std::vector<std::pair<std::int64_t, Session>> unfinished;  ///< Sessions that may go on in the other half.
};

/// One thread's events, from `begin` up to `end`, of `count` in all. It begins where a window does.
struct Share {
  std::int64_t begin;
  std::int64_t end;
  std::int64_t count;
};

constexpr auto kIgnore = [](const auto&) {};

void scan(std::int64_t begin, std::int64_t end, const auto& on_person, const auto& on_auction, const auto& on_bid) {
  Person person{};
  Auction auction{};
  Bid bid{};
  for (std::int64_t event = begin; event < end; ++event) {
    if (is_bid(event)) {
      generate(event, bid);
      on_bid(bid);
    } else if (is_person(event)) {
      generate(event, person);
      on_person(person);
    } else {
      generate(event, auction);
      on_auction(auction);
    }
  }
}

Totals only_generate(Share share) {
  scan(share.begin, share.end, kIgnore, kIgnore, kIgnore);
  return {};
}

Totals convert_currency(Share share) {
  Totals totals;
  scan(share.begin, share.end, kIgnore, kIgnore, [&totals](Bid& bid) {
    bid.price = bid.price * 89 / 100;
    totals.add(digest_of(bid));
  });
  return totals;
}

Totals hot_items(Share share) {
  Totals totals;
  absl::flat_hash_map<std::int64_t, std::int64_t> window;
  absl::flat_hash_map<std::int64_t, std::int64_t> slide;
  const std::int64_t end = share.end == share.count ? share.end + kEventsPerSlide : share.end;
  for (std::int64_t at = share.begin - kEventsPerSlide; at < end; at += kEventsPerSlide) {
    window.swap(slide);
    slide.erase(slide.begin(), slide.end());
    scan(std::max<std::int64_t>(at, 0), std::min(at + kEventsPerSlide, share.count), kIgnore, kIgnore,
         [&slide](const Bid& bid) { ++slide[bid.auction]; });
    if (at < share.begin) continue;
    for (const auto& [auction, bids] : slide) window[auction] += bids;
    std::int64_t most = 0;
    for (const auto& [auction, bids] : window) most = std::max(most, bids);
    for (const auto& [auction, bids] : window) {
      if (bids == most) totals.add(digest(auction, bids, time_of(at + kEventsPerSlide)));
    }
  }
  return totals;
}

Totals new_sellers(Share share) {
  Totals totals;
  absl::flat_hash_map<std::int64_t, std::string> names;
  std::vector<std::pair<std::int64_t, std::int64_t>> reserves;
  for (std::int64_t at = share.begin; at < share.end; at += kEventsPerWindow) {
    names.erase(names.begin(), names.end());
    reserves.clear();
    scan(
        at, std::min(at + kEventsPerWindow, share.end),
        [&names](const Person& person) { names[person.id] = person.name.str(); },
        [&reserves](const Auction& auction) { reserves.emplace_back(auction.seller, auction.reserve); }, kIgnore);
    for (const auto& [seller, reserve] : reserves) {
      if (const auto name = names.find(seller); name != names.end()) totals.add(digest(seller, name->second, reserve));
    }
  }
  return totals;
}

Totals user_sessions(Share share) {
  Totals totals;
  absl::flat_hash_map<std::int64_t, Session> open;
  const auto close = [&](std::int64_t bidder, const Session& session) {
    if (session.first < time_of(share.begin) + kGap) totals.unfinished.emplace_back(bidder, session);
    else totals.add(bidder, session);
  };
  for (std::int64_t at = share.begin; at < share.end; at += kEventsPerWindow) {
    absl::erase_if(open, [&](const auto& each) {
      const bool is_over = each.second.last + kGap <= time_of(at);
      if (is_over) close(each.first, each.second);
      return is_over;
    });
    scan(at, std::min(at + kEventsPerWindow, share.end), kIgnore, kIgnore, [&](const Bid& bid) {
      Session& session = open.try_emplace(bid.bidder, Session{bid.time, bid.time, 0}).first->second;
      if (session.last + kGap <= bid.time) close(bid.bidder, std::exchange(session, {bid.time, bid.time, 0}));
      session.last = bid.time;
      ++session.bids;
    });
  }
  totals.unfinished.insert(totals.unfinished.end(), open.begin(), open.end());
  return totals;
}

Totals join_halves(Totals totals, const Totals& later) {
  totals.results += later.results;
  totals.checksum += later.checksum;
  auto& pieces = totals.unfinished;
  pieces.insert(pieces.end(), later.unfinished.begin(), later.unfinished.end());
  std::ranges::sort(pieces, {}, [](const auto& piece) { return std::pair(piece.first, piece.second.first); });
  for (auto each = pieces.begin(); each != pieces.end();) {
    auto [bidder, session] = *each++;
    for (; each != pieces.end() && each->first == bidder && each->second.first < session.last + kGap; ++each) {
      session = {session.first, each->second.last, session.bids + each->second.bids};
    }
    totals.add(bidder, session);
  }
  return totals;
}

void run(const std::string& name, std::int64_t count) {
  const absl::flat_hash_map<std::string, Totals (*)(Share)> queries{{"generator", only_generate},
                                                                    {"1", convert_currency},
                                                                    {"5", hot_items},
                                                                    {"8", new_sellers},
                                                                    {"11", user_sessions}};
  const auto start = std::chrono::steady_clock::now();
  const std::int64_t middle = count / 2 / kEventsPerWindow * kEventsPerWindow;
  std::future<Totals> later = std::async(std::launch::async, queries.at(name), Share{middle, count, count});
  Totals earlier = queries.at(name)({0, middle, count});
  const Totals totals = join_halves(std::move(earlier), later.get());
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  fmt::print("events_per_second={:.0f} results={} checksum={:016x}\n", static_cast<double>(count) / elapsed.count(),
             totals.results, totals.checksum);
}

}  // namespace
}  // namespace nexmark

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only the benchmark runs it.
  if (argc != 3) return 2;
  nexmark::run(argv[1], std::stoll(argv[2]));
}

// The queries that join auctions to people or to bids.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "digest.h"
#include "queries.h"

namespace nexmark {
namespace {

using namespace std::chrono_literals;

template <class Value>
using ById = mr::KV<std::int64_t, Value>;

struct Seller {
  std::string name;
  std::string city;
  std::string state;
};

using SellerOrAuction = ById<std::variant<Seller, std::int64_t>>;

struct JoinToSeller {
  struct State {
    mr::ValueState<Seller> seller{"seller"};
    mr::BagState<std::int64_t> waiting{"waiting"};
    mr::EventTimer forget{"forget"};
  };

  static void process(const SellerOrAuction& input, State& state, mr::Output<std::uint64_t>& out) {
    const auto emit = [&](std::int64_t auction) {
      const Seller& seller = state.seller.edit();
      out.emit(digest(seller.name, seller.city, seller.state, auction));
    };
    if (const auto* seller = std::get_if<Seller>(&input.value)) {
      state.seller.write(*seller);
      for (const std::int64_t auction : state.waiting.take()) emit(auction);
    } else if (state.seller.has_value()) {
      emit(std::get<std::int64_t>(input.value));
    } else {
      state.waiting.add(std::get<std::int64_t>(input.value));
    }
    state.forget.set_after(600s);
  }

  static void on_timer(std::int64_t, State& state) {
    state.seller.clear();
    state.waiting.clear();
  }
};

struct Offer {
  Timestamp time;
  std::int64_t price;

  friend auto operator<=>(const Offer&, const Offer&) = default;
};

/// An auction, and its best bid so far.
struct Lot {
  std::int64_t seller;
  std::int64_t category;
  std::int64_t reserve;
  Timestamp expires;
  Offer best{};

  void consider(const Offer& offer) {
    if (offer.price < reserve || offer.time >= expires) return;
    if (offer.price > best.price || (offer.price == best.price && offer.time < best.time)) best = offer;
  }
};

using LotOrOffer = ById<std::variant<Lot, Offer>>;

/// Emits each auction that had a valid bid, at its last moment.
struct CloseAuctions {
  struct State {
    mr::ValueState<Lot> lot{"lot"};
    mr::BagState<Offer> early{"early"};
    mr::EventTimer close{"close"};
  };

  static void process(const LotOrOffer& input, State& state, mr::Output<Lot>&) {
    if (const auto* lot = std::get_if<Lot>(&input.value)) {
      state.lot.write(*lot);
      for (const Offer& offer : state.early.read()) state.lot.edit().consider(offer);
      state.early.clear();
      state.close.set(lot->expires - 1ms);
    } else if (state.lot.has_value()) {
      state.lot.edit().consider(std::get<Offer>(input.value));
    } else {
      // Its auction is about to come, or is over.
      if (state.early.empty()) state.close.set_after(kLongestAuction);
      state.early.add(std::get<Offer>(input.value));
    }
  }

  static void on_timer(std::int64_t, State& state, mr::Output<Lot>& out) {
    if (state.lot.has_value() && state.lot.edit().best.price != 0) out.emit(state.lot.edit());
    state.lot.clear();
    state.early.clear();
  }
};

mr::PCollection<Lot> sold_lots(const Events& events) {
  const auto lots = events.auctions | mr::Map([](const Auction& a) {
                      return LotOrOffer{a.id, Lot{a.seller, a.category, a.reserve, a.expires}};
                    });
  const auto offers =
      events.bids | mr::Map([](const Bid& bid) { return LotOrOffer{bid.auction, Offer{bid.time, bid.price}}; });
  return mr::PCollectionList(lots, offers) | mr::Flatten() | mr::ParDo(CloseAuctions{});
}

struct MeanOfLatestTen {
  static std::vector<Offer> create_accumulator() { return {}; }

  static void add_input(std::vector<Offer>& latest, const Offer& offer) {
    latest.insert(std::ranges::upper_bound(latest, offer), offer);
    if (latest.size() > 10) latest.erase(latest.begin());
  }

  static void merge(std::vector<Offer>& into, const std::vector<Offer>& other) {
    for (const Offer& offer : other) add_input(into, offer);
  }

  static std::int64_t extract_output(const std::vector<Offer>& latest) {
    std::int64_t sum = 0;
    for (const Offer& offer : latest) sum += offer.price;
    return latest.empty() ? 0 : std::llround(static_cast<double>(sum) / static_cast<double>(latest.size()));
  }
};

}  // namespace

Digests local_items(const Events& events) {
  const auto sellers =
      events.people | mr::Filter([](const Person& p) {
        const std::string& state = p.state.str();
        return state == "OR" || state == "ID" || state == "CA";
      }) |
      mr::Map([](const Person& p) { return SellerOrAuction{p.id, Seller{p.name.str(), p.city.str(), p.state.str()}}; });
  const auto auctions = events.auctions | mr::Filter([](const Auction& auction) { return auction.category == 10; }) |
                        mr::Map([](const Auction& auction) { return SellerOrAuction{auction.seller, auction.id}; });
  return mr::PCollectionList(sellers, auctions) | mr::Flatten() | mr::ParDo(JoinToSeller{});
}

Digests price_by_category(const Events& events) {
  return sold_lots(events) | mr::Map([](const Lot& lot) { return mr::KV{lot.category, lot.best.price}; }) |
         mr::WindowInto(mr::SlidingWindows(kWindowSize, kWindowPeriod)) | mr::Mean::per_key() |
         mr::Map([](const ById<double>& mean, const mr::Window& window) {
           return digest(mean.key, std::int64_t{std::llround(mean.value)}, window.end);
         });
}

Digests price_by_seller(const Events& events) {
  // How many early panes there are depends on bundles, so only each seller's last counts as a result.
  return sold_lots(events) | mr::Map([](const Lot& lot) { return mr::KV{lot.seller, lot.best}; }) |
         mr::WindowInto().triggering(mr::AfterWatermark().with_early_firings(mr::AfterCount(1))).accumulating() |
         mr::Combine::per_key(MeanOfLatestTen{}) |
         mr::FlatMap([](const ById<std::int64_t>& mean, const mr::Pane& pane, mr::Output<std::uint64_t>& out) {
           if (pane.timing != mr::Pane::Timing::kEarly) out.emit(digest(mean.key, mean.value));
         });
}

Digests new_sellers(const Events& events) {
  using Groups = ById<std::tuple<mr::Iterable<std::string>, mr::Iterable<std::int64_t>>>;
  const auto windows = mr::WindowInto(mr::FixedWindows(kWindowSize));
  const auto names =
      events.people | mr::Map([](const Person& person) { return mr::KV{person.id, person.name.str()}; }) | windows;
  const auto reserves = events.auctions |
                        mr::Map([](const Auction& auction) { return mr::KV{auction.seller, auction.reserve}; }) |
                        windows;
  return std::tuple(names, reserves) | mr::CoGroupByKey() |
         mr::FlatMap([](const Groups& groups, mr::Output<std::uint64_t>& out) {
           for (const std::string& name : std::get<0>(groups.value)) {
             for (const std::int64_t reserve : std::get<1>(groups.value)) out.emit(digest(groups.key, name, reserve));
           }
         });
}

}  // namespace nexmark

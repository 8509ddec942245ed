// The queries that join nothing.
#include <cstdint>
#include <vector>

#include "digest.h"
#include "queries.h"

namespace nexmark {
namespace {

using namespace std::chrono_literals;
using Counted = mr::KV<std::int64_t, std::int64_t>;

template <class Event>
struct RoundTrip {
  void process(const Event& event, mr::Output<std::uint64_t>& out) {
    bytes.clear();
    mr::encode(event, bytes);
    mr::Decoder in(bytes.bytes());
    out.emit(digest_of(mr::decode<Event>(in)));
  }

  mr::Encoder bytes{};
};

template <class Event>
Digests round_trip(const mr::PCollection<Event>& events) {
  return events | mr::ParDo([] { return RoundTrip<Event>{}; });
}

template <class Event>
Digests sample(const mr::PCollection<Event>& events) {
  return events | mr::Filter([](const Event& event) { return bits_of(event.time) % 1024 == 0; }) |
         mr::Map([](const Event& event) { return digest_of(event); });
}

struct MostBids {
  struct Leaders {
    std::int64_t bids = 0;
    std::vector<std::int64_t> auctions{};
  };

  static Leaders create_accumulator() { return {}; }

  static void add_input(Leaders& leaders, const Counted& auction) {
    if (auction.value > leaders.bids) leaders = {auction.value};
    if (auction.value == leaders.bids) leaders.auctions.push_back(auction.key);
  }

  static void merge(Leaders& into, const Leaders& other) {
    for (const std::int64_t auction : other.auctions) add_input(into, {auction, other.bids});
  }

  static std::vector<Counted> extract_output(const Leaders& leaders) {
    std::vector<Counted> all;
    all.reserve(leaders.auctions.size());
    for (const std::int64_t auction : leaders.auctions) all.push_back({auction, leaders.bids});
    return all;
  }
};

std::uint64_t digest_of_bid(const Bid& bid) { return digest_of(bid); }

std::uint64_t digest_in_window(const Counted& counted, const mr::Window& window) {
  return digest(counted.key, counted.value, window.end);
}

}  // namespace

/// This is none of Beam's queries. It keeps one event in 1,024, so it shows what the source alone costs.
Digests sample_source(const Events& events) {
  return mr::PCollectionList(sample(events.people), sample(events.auctions), sample(events.bids)) | mr::Flatten();
}

Digests pass_through(const Events& events) {
  return mr::PCollectionList(round_trip(events.people), round_trip(events.auctions), round_trip(events.bids)) |
         mr::Flatten();
}

Digests convert_currency(const Events& events) {
  const auto to_euros = [](Bid bid) {
    bid.price = bid.price * 89 / 100;
    return bid;
  };
  return events.bids | mr::Map(to_euros) | mr::Map([](const Bid& bid) { return digest_of(bid); });
}

Digests select_auctions(const Events& events) {
  return events.bids | mr::Filter([](const Bid& bid) { return bid.auction % 123 == 0; }) |
         mr::Map([](const Bid& bid) { return digest(bid.auction, bid.price); });
}

Digests hot_items(const Events& events) {
  return events.bids | mr::Map([](const Bid& bid) { return bid.auction; }) |
         mr::WindowInto(mr::SlidingWindows(kWindowSize, kWindowPeriod)) | mr::Count::per_element() |
         mr::Combine::globally(MostBids{}).without_defaults() |
         mr::FlatMap([](std::vector<Counted> leaders) { return leaders; }) | mr::Map(digest_in_window);
}

Digests highest_bids(const Events& events) {
  const auto bids = events.bids | mr::WindowInto(mr::FixedWindows(kWindowSize));
  const auto top_price =
      bids | mr::Map([](const Bid& bid) { return bid.price; }) | mr::Max::globally() | mr::AsSingleton();
  return bids |
         mr::Filter([](const Bid& bid, std::int64_t top) { return bid.price == top; }).with_side_inputs(top_price) |
         mr::Map(digest_of_bid);
}

Digests user_sessions(const Events& events) {
  return events.bids | mr::Map([](const Bid& bid) { return bid.bidder; }) |
         mr::WindowInto(mr::Sessions(10s))
             .triggering(mr::Repeatedly(mr::AfterCount(100'000)))
             .with_allowed_lateness(1s)
             .discarding() |
         mr::Count::per_element() | mr::Map(digest_in_window);
}

Digests bids_by_the_clock(const Events& events) {
  // Where panes divide depends on the clock, so their digests add up to that of the bidder's total.
  return events.bids | mr::Map([](const Bid& bid) { return bid.bidder; }) |
         mr::WindowInto().triggering(mr::Repeatedly(mr::AfterProcessingTime(10s))).discarding() |
         mr::Count::per_element() | mr::Map([](const Counted& bids) { return digest(bids.key) * bits_of(bids.value); });
}

}  // namespace nexmark

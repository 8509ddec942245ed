// Replays a cycle of prepared events, so that a benchmark measures an engine and not the generator.
#pragma once

#include <cstdint>

#include "events.h"

namespace nexmark {

/// The hot person and the hot auctions fall in the same places every 5,000 events, so this is a multiple of that.
inline constexpr std::int64_t kEventsPerCycle = 20'000;

/// Gives the events of one cycle, in order. They are the prepared ones, with ids and times moved on to this cycle, and
/// they share the prepared text. The first Replay of a process prepares them.
class Replay {
 public:
  /// `first_event` is a multiple of `kEventsPerCycle`.
  explicit Replay(std::int64_t first_event);

  void next(Person& person) {
    const Person& prepared = *next_person_++;
    person.id = prepared.id + person_shift_;
    person.name.share(prepared.name);
    person.email.share(prepared.email);
    person.credit_card.share(prepared.credit_card);
    person.city.share(prepared.city);
    person.state.share(prepared.state);
    person.time = prepared.time + time_shift_;
    person.padding.share(prepared.padding);
  }

  void next(Auction& auction) {
    const Auction& prepared = *next_auction_++;
    auction.id = prepared.id + auction_shift_;
    auction.item.share(prepared.item);
    auction.description.share(prepared.description);
    auction.initial_bid = prepared.initial_bid;
    auction.reserve = prepared.reserve;
    auction.time = prepared.time + time_shift_;
    auction.expires = prepared.expires + time_shift_;
    auction.seller = prepared.seller + person_shift_;
    auction.category = prepared.category;
    auction.padding.share(prepared.padding);
  }

  void next(Bid& bid) {
    const Bid& prepared = *next_bid_++;
    bid.auction = prepared.auction + auction_shift_;
    bid.bidder = prepared.bidder + person_shift_;
    bid.price = prepared.price;
    bid.time = prepared.time + time_shift_;
    bid.padding.share(prepared.padding);
  }

 private:
  const Person* next_person_;
  const Auction* next_auction_;
  const Bid* next_bid_;
  std::int64_t person_shift_;
  std::int64_t auction_shift_;
  Duration time_shift_;
};

}  // namespace nexmark

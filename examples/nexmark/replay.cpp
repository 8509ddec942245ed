#include "replay.h"

#include <vector>

namespace nexmark {
namespace {

/// By this event there are enough people and auctions for every pick to have its full range.
constexpr std::int64_t kFirstPrepared = 100'000;

struct Cycle {
  Cycle() {
    for (std::int64_t event = kFirstPrepared; event < kFirstPrepared + kEventsPerCycle; ++event) {
      if (is_bid(event)) generate(event, bids.emplace_back());
      else if (is_person(event)) generate(event, people.emplace_back());
      else generate(event, auctions.emplace_back());
    }
  }

  std::vector<Person> people;
  std::vector<Auction> auctions;
  std::vector<Bid> bids;
};

const Cycle& prepared_cycle() {
  static const Cycle cycle;
  return cycle;
}

}  // namespace

Replay::Replay(std::int64_t first_event)
    : next_person_(prepared_cycle().people.data()),
      next_auction_(prepared_cycle().auctions.data()),
      next_bid_(prepared_cycle().bids.data()),
      person_shift_((first_event - kFirstPrepared) / 50),
      auction_shift_(3 * person_shift_),
      time_shift_(time_of(first_event) - time_of(kFirstPrepared)) {}

}  // namespace nexmark

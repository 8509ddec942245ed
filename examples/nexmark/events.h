// Nexmark's people, auctions and bids. Each event is a function of its number, so any range can be made alone.
#pragma once

#include <millrace/base/time.h>

#include <cstdint>

#include "text.h"

namespace nexmark {

using millrace::Duration;
using millrace::Timestamp;

struct Person {
  std::int64_t id;
  Text name;
  Text email;
  Text credit_card;
  Text city;
  Text state;
  Timestamp time;
  Text padding;
};

struct Auction {
  std::int64_t id;
  Text item;
  Text description;
  std::int64_t initial_bid;
  std::int64_t reserve;
  Timestamp time;
  Timestamp expires;
  std::int64_t seller;
  std::int64_t category;
  Text padding;
};

struct Bid {
  std::int64_t auction;
  std::int64_t bidder;
  std::int64_t price;
  Timestamp time;
  Text padding;
};

inline constexpr std::int64_t kEventsPerMillisecond = 10;

/// Twice the time that it takes for a hundred more auctions to open.
inline constexpr Duration kLongestAuction{333};

/// Of every 50 events, the first is a person, the next three are auctions and the rest are bids.
inline bool is_person(std::int64_t event) { return event % 50 == 0; }
inline bool is_bid(std::int64_t event) { return event % 50 > 3; }

inline Timestamp time_of(std::int64_t event) {
  constexpr std::chrono::sys_days kStart{std::chrono::July / 15 / 2015};
  return kStart + Duration(event / kEventsPerMillisecond);
}

// Each sets every field, and reuses the texts' buffers.
void generate(std::int64_t event, Person& person);
void generate(std::int64_t event, Auction& auction);
void generate(std::int64_t event, Bid& bid);

}  // namespace nexmark

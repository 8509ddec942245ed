#pragma once

#include "run.h"

// The queries as Apache Beam defines them. Each ends by taking its results' digests.
namespace nexmark {

// In bid_queries.cpp.
Digests sample_source(const Events& events);
Digests pass_through(const Events& events);
Digests convert_currency(const Events& events);
Digests select_auctions(const Events& events);
Digests hot_items(const Events& events);
Digests highest_bids(const Events& events);
Digests user_sessions(const Events& events);
Digests bids_by_the_clock(const Events& events);

// In join_queries.cpp.
Digests local_items(const Events& events);
Digests price_by_category(const Events& events);
Digests price_by_seller(const Events& events);
Digests new_sellers(const Events& events);

inline constexpr std::chrono::seconds kWindowSize{10};
inline constexpr std::chrono::seconds kWindowPeriod{5};

}  // namespace nexmark

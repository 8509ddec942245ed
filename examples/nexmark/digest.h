// A run's checksum is the sum of its results' digests, so it does not depend on their order.
#pragma once

#include <cstdint>
#include <string_view>

#include "events.h"

namespace nexmark {

inline constexpr std::uint64_t kGolden = 0x9e3779b97f4a7c15;

/// SplitMix64's finaliser.
inline std::uint64_t mix(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31U);
}

inline std::uint64_t bits_of(std::int64_t number) { return static_cast<std::uint64_t>(number); }
inline std::uint64_t bits_of(Timestamp time) { return bits_of(time.time_since_epoch().count()); }

/// Only its length and its ends, since hashing all the padding would cost more than most queries do. No text is empty.
inline std::uint64_t bits_of(std::string_view text) {
  return (text.size() << 16U) + (bits_of(text.front()) << 8U) + bits_of(text.back());
}

inline std::uint64_t bits_of(const Text& text) { return bits_of(text.str()); }

template <class... Fields>
std::uint64_t digest(const Fields&... fields) {
  std::uint64_t state = 0;
  ((state = (state + bits_of(fields)) * kGolden), ...);
  return mix(state);
}

inline std::uint64_t digest_of(const Person& p) {
  return digest(p.id, p.name, p.email, p.credit_card, p.city, p.state, p.time, p.padding);
}

inline std::uint64_t digest_of(const Auction& a) {
  return digest(a.id, a.item, a.description, a.initial_bid, a.reserve, a.time, a.expires, a.seller, a.category,
                a.padding);
}

inline std::uint64_t digest_of(const Bid& b) { return digest(b.auction, b.bidder, b.price, b.time, b.padding); }

}  // namespace nexmark

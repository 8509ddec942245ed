#include "events.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <string>
#include <string_view>

#include "digest.h"

namespace nexmark {
namespace {

constexpr std::int64_t kFirstId = 1000;
constexpr std::int64_t kFirstCategory = 10;
constexpr std::int64_t kIdsPerHotOne = 100;
constexpr std::int64_t kIdsAhead = 10;  // Events may name people and auctions that are yet to come.
constexpr std::int64_t kActivePeople = 1000;
constexpr std::int64_t kOpenAuctions = 100;

using Words = std::array<std::string_view, 10>;
constexpr Words kFirstNames{"Ada", "Boris", "Chen", "Dolores", "Emeka", "Farah", "Gus", "Hana", "Ivan", "Joy"};
constexpr Words kLastNames{"Abara", "Berg", "Costa", "Dunn", "Eze", "Fischer", "Gill", "Horvat", "Ito", "Jensen"};
constexpr Words kCities{"Phoenix", "Los Angeles", "San Francisco", "Boise", "Portland",
                        "Bend",    "Redmond",     "Seattle",       "Kent",  "Cheyenne"};
constexpr std::array<std::string_view, 6> kStates{"AZ", "CA", "ID", "OR", "WA", "WY"};

/// Prices and text are looked up, not computed, so that making events costs little beside processing them.
struct Tables {
  static constexpr std::size_t kChoices = 4096;
  static constexpr std::size_t kLongestText = 1024;

  Tables() noexcept {
    for (std::size_t i = 0; i < prices.size(); ++i) {
      prices[i] = static_cast<std::int32_t>(std::lround(100 * std::pow(10.0, 6.0 * static_cast<double>(i) / kChoices)));
    }
    for (std::size_t i = 0; i < letters.size(); ++i) letters[i] = static_cast<char>('a' + (mix(i) % 26));
  }

  std::array<std::int32_t, kChoices> prices{};
  std::array<char, kChoices + kLongestText> letters{};
};

const Tables kTables;

/// Draws of 16 bits, four from each hash of the event's number and a count.
class Draws {
 public:
  explicit Draws(std::int64_t event) : event_(event), state_(bits_of(event) * 8 * kGolden) {}

  std::int64_t below(std::int64_t limit) {
    bits_ = drawn_++ % 4 == 0 ? mix(state_ += kGolden) : bits_ >> 16U;
    return static_cast<std::int64_t>(((bits_ & 0xffffU) * bits_of(limit)) >> 16U);
  }

  template <class Array>
  auto one_of(const Array& choices) {
    return choices[static_cast<std::size_t>(below(std::ssize(choices)))];
  }

  std::int64_t price() { return one_of(kTables.prices); }

  std::string_view text(std::int64_t size) {
    return {kTables.letters.data() + below(Tables::kChoices), static_cast<std::size_t>(size)};
  }

  /// Within a fifth of what brings the event to `wanted` bytes.
  std::string_view padding(std::size_t used, std::size_t wanted) {
    const auto needed = static_cast<std::int64_t>(wanted - used);
    return text(needed - (needed / 5) + below(2 * (needed / 5)));
  }

  // Ids count from zero here.
  std::int64_t newest_person() const { return event_ / 50; }
  std::int64_t newest_auction() const { return (event_ / 50 * 3) + std::min<std::int64_t>((event_ % 50) - 1, 2); }

  /// Three times in four, the one that is `past_hot` after the hot one.
  std::int64_t person(std::int64_t past_hot) { return recent(newest_person(), kActivePeople, 4, past_hot); }
  std::int64_t auction() { return recent(newest_auction(), kOpenAuctions + 1, 2, 0); }

 private:
  std::int64_t recent(std::int64_t newest, std::int64_t most, std::int64_t hot_ratio, std::int64_t past_hot) {
    const std::int64_t is_hot = below(hot_ratio) > 0 ? 1 : 0;
    const std::int64_t active = std::min(newest + 1, most);
    const std::int64_t any = newest + 1 - active + below(active + kIdsAhead);
    const std::int64_t hot = (newest / kIdsPerHotOne * kIdsPerHotOne) + past_hot;
    return kFirstId + any + (is_hot * (hot - any));  // A branch could not be predicted.
  }

  std::int64_t event_;
  std::uint64_t state_;
  std::uint64_t bits_ = 0;
  unsigned drawn_ = 0;
};

}  // namespace

void generate(std::int64_t event, Person& person) {
  Draws draws(event);
  person.id = kFirstId + draws.newest_person();
  std::string name(draws.one_of(kFirstNames));
  name += ' ';
  name += draws.one_of(kLastNames);
  person.name = name;
  person.email = draws.text(17);
  person.credit_card = draws.text(19);
  person.city = draws.one_of(kCities);
  person.state = draws.one_of(kStates);
  person.time = time_of(event);
  person.padding = draws.padding(54 + name.size() + person.city.str().size(), 200);
}

void generate(std::int64_t event, Auction& auction) {
  Draws draws(event);
  auction.id = kFirstId + draws.newest_auction();
  auction.item = draws.text(3 + draws.below(17));
  auction.description = draws.text(3 + draws.below(97));
  auction.initial_bid = draws.price();
  auction.reserve = auction.initial_bid + draws.price();
  auction.time = time_of(event);
  auction.expires = auction.time + Duration(1 + draws.below(kLongestAuction.count()));
  auction.seller = draws.person(0);
  auction.category = kFirstCategory + draws.below(5);
  auction.padding = draws.padding(56 + auction.item.str().size() + auction.description.str().size(), 500);
}

void generate(std::int64_t event, Bid& bid) {
  Draws draws(event);
  bid.auction = draws.auction();
  bid.bidder = draws.person(1);
  bid.price = draws.price();
  bid.time = time_of(event);
  bid.padding = draws.padding(32, 100);
}

}  // namespace nexmark

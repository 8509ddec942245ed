// Any bytes either decode or throw `DecodeError`, and what they decode to survives another round.
#include <array>
#include <chrono>
#include <map>
#include <set>
#include <variant>

#include "fuzz/target.h"
#include "millrace/coders/decimal.h"
#include "millrace/coders/evolution.h"
#include "millrace/coders/window_coder.h"
#include "millrace/coders/windowed.h"

namespace millrace::test {
namespace {

enum class Colour : std::uint8_t { kRed, kGreen };

struct Tree {
  std::string name;
  std::vector<Tree> children;
};

struct Order {
  std::int32_t id = 0;
  std::optional<double> weight;
  Decimal price;
  Timestamp time;
  Colour colour = Colour::kRed;
  std::map<std::string, std::vector<std::uint16_t>> tags;
};

struct LaterOrder {
  Timestamp time;
  std::int32_t id = 0;
  bool is_new = true;
  std::optional<double> weight;
  Decimal price;
  std::map<std::string, std::vector<std::uint16_t>> tags;
  Colour colour = Colour::kRed;
};

template <class T>
std::string encoded(const T& value) {
  Encoder out;
  encode(value, out);
  return std::string(out.bytes());
}

template <class T>
void check(std::string_view bytes) {
  std::string first;
  try {
    Decoder in(bytes);
    first = encoded(decode<T>(in));
  } catch (const DecodeError&) {
    return;
  }
  Decoder again(first);
  require(encoded(decode<T>(again)) == first);
  again.expect_end();
}

void check_evolution(std::string_view bytes) {
  static const detail::Evolution evolution(detail::StoredCoder::of(coder_tree<Order>()), coder_tree<LaterOrder>());
  require(evolution.is_possible());
  Order order;
  try {
    Decoder in(bytes);
    order = decode<Order>(in);
  } catch (const DecodeError&) {
    return;
  }
  Decoder in(bytes);
  Encoder out;
  evolution.convert(in, out);
  Decoder converted(out.bytes());
  const auto later = decode<LaterOrder>(converted);
  require(later.id == order.id && later.price == order.price && later.tags == order.tags && later.is_new);
}

}  // namespace

void fuzz(std::string_view input) {
  constexpr std::array kChecks{check<Order>,
                               check<Tree>,
                               check<KV<Bytes, std::vector<bool>>>,
                               check<std::variant<std::int8_t, std::uint64_t, float, std::string>>,
                               check<std::tuple<std::set<std::int64_t>, std::array<char, 3>, std::chrono::seconds>>,
                               check<Iterable<std::optional<std::string>>>,
                               check<std::vector<Window>>,
                               check<std::vector<Decimal>>,
                               check_evolution};
  const unsigned choice = take_choice(input);
  kChecks.at(choice % kChecks.size())(input);
}

}  // namespace millrace::test

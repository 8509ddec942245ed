// An interval join or a pattern over a generated stream. InTime.java has the same events and results.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "digest.h"
#include "run.h"

namespace mr = millrace;
using namespace std::chrono_literals;

namespace {

constexpr std::int64_t kEventsPerBlock = 100'000;
constexpr std::int64_t kEventsPerMillisecond = 100;
constexpr std::int64_t kReaders = 2;
constexpr std::int64_t kMostDisorder = 32;  // In milliseconds.

struct Event {
  std::int64_t key = 0;
  std::int64_t number = 0;
  bool is_first_kind = false;  // It is an order, or a failed login.
};

std::int64_t random_below(std::int64_t seed, std::uint64_t limit) {
  return static_cast<std::int64_t>(nexmark::mix(static_cast<std::uint64_t>(seed) + nexmark::kGolden) % limit);
}

mr::Timestamp time_of(std::int64_t number) {
  return mr::Timestamp(
      mr::Duration((number / kEventsPerMillisecond) ^ (number % kEventsPerMillisecond % kMostDisorder)));
}

mr::Timestamp watermark_before(std::int64_t number) {
  return mr::Timestamp(mr::Duration((number / kEventsPerMillisecond) - kMostDisorder));
}

/// Every other event is an order. The rest pay for one of the last twelve seconds' orders, each drawn at random.
Event order_or_payment(std::int64_t number) {
  const bool is_order = number % 2 == 0;
  return {(number / 2) - (is_order ? 0 : random_below(number, 600'000)), number, is_order};
}

/// Each of 100,000 users logs in about once a second, and never twice in one millisecond. Three in ten tries fail.
Event login_attempt(std::int64_t number) {
  const std::int64_t user = (random_below(number, 1000) * kEventsPerMillisecond) + (number % kEventsPerMillisecond);
  return {user, number, random_below(-number, 10) < 3};
}

/// The readers take blocks of events in turn, like the partitions of a topic.
template <Event (*Make)(std::int64_t)>
struct Generate {
  mr::OffsetRange initial_restriction(std::int64_t) const { return {0, events / kEventsPerBlock / kReaders}; }

  mr::Continuation process(std::int64_t reader, mr::OffsetTracker& tracker, mr::ManualWatermark& watermark,
                           mr::Output<Event>& out) const {
    const std::int64_t turn = tracker.restriction().begin;
    if (!tracker.try_claim(turn)) return mr::Continuation::done();
    const std::int64_t first = (reader + (turn * kReaders)) * kEventsPerBlock;
    for (std::int64_t number = first; number < first + kEventsPerBlock; ++number)
      out.emit_at(time_of(number), Make(number));
    watermark.advance_to(watermark_before(first + (kReaders * kEventsPerBlock)));
    return mr::Continuation::resume();
  }

  std::int64_t events;
};

template <Event (*Make)(std::int64_t)>
mr::PCollection<Event> generate(mr::Pipeline& p, std::int64_t events) {
  return p | mr::Create(std::vector<std::int64_t>{0, 1}) | mr::named("Generate", mr::ParDo(Generate<Make>{events}));
}

bool is_first_kind(const Event& event) { return event.is_first_kind; }
bool is_second_kind(const Event& event) { return !event.is_first_kind; }

nexmark::Digests join(mr::Pipeline& p, std::int64_t events) {
  const auto all = generate<order_or_payment>(p, events);
  const auto by_key = mr::WithKeys(&Event::key);
  return std::tuple(all | mr::Filter(is_first_kind) | by_key, all | mr::Filter(is_second_kind) | by_key) |
         mr::IntervalJoin::inner(0s, 10s) | mr::Map([](const mr::KV<std::int64_t, std::pair<Event, Event>>& pair) {
           return nexmark::digest(pair.value.first.number, pair.value.second.number);
         });
}

nexmark::Digests match(mr::Pipeline& p, std::int64_t events) {
  const auto pattern = mr::Pattern<Event>::begin(is_first_kind).times(3).followed_by(is_second_kind).within(5s);
  return generate<login_attempt>(p, events) | mr::WithKeys(&Event::key) | mr::FindMatches(pattern) |
         mr::Map([](const mr::KV<std::int64_t, mr::Match<Event>>& found) {
           return nexmark::digest(found.value.first().number, found.value.last().number);
         });
}

struct Options {
  bool pattern = false;
  std::int64_t events = 10'000'000;

  void declare(mr::Flags& flags) {
    flags.add("pattern", pattern, "Find the pattern, instead of joining");
    flags.add("events", events, "How many to generate: a multiple of 200,000");
  }
};

}  // namespace

int main(int argc, char** argv) {
  const auto start = std::chrono::steady_clock::now();
  std::int64_t events = 0;
  const auto build = [&events](mr::Pipeline& p, const Options& options) {
    events = options.events;
    nexmark::add_up(options.pattern ? match(p, events) : join(p, events));
  };
  return mr::run_main<Options>(argc, argv, build,
                               [&](const mr::PipelineResult& result) { nexmark::report(result, events, start); });
}

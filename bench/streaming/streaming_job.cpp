// A stream through a stateful step and a windowed sum. Prints its rate, the latency from the source to a function
// after the stateful step, and a checksum of the sums.
#include <millrace/millrace.h>

#include <atomic>
#include <chrono>
#include <cstdint>

#include "latencies.h"

namespace mr = millrace;
using namespace std::chrono_literals;

namespace {

struct Options {
  std::int64_t events = 10'000'000;
  std::int64_t keys = 100'000;
  double rate = 0;

  void declare(mr::Flags& flags) {
    flags.add("events", events, "How many");
    flags.add("keys", keys, "How many are in use at a time");
    flags.add("rate", rate, "Events a second; 0 for as many as are taken");
  }
};

/// Event time moves by a second for each million events, and keys come and go with it.
constexpr std::int64_t kEventsPerMillisecond = 1000;
constexpr std::int64_t kEventsPerNewKey = 100;

struct Event {
  std::int64_t amount;
  std::int64_t due;  ///< When the source should have emitted it, so that a source that falls behind counts as latency.
};
using KeyedEvent = mr::KV<std::int64_t, Event>;

struct Source {
  mr::OffsetRange initial_restriction(const mr::Bytes&) const { return {0, options.events}; }

  mr::Continuation process(const mr::Bytes&, mr::OffsetTracker& tracker, mr::ManualWatermark& watermark,
                           mr::Output<KeyedEvent>& out) const {
    const std::int64_t now = nanoseconds_now();
    for (std::int64_t i = tracker.restriction().begin;; ++i) {
      const std::int64_t due =
          options.rate == 0 ? now : start + static_cast<std::int64_t>(static_cast<double>(i) * 1e9 / options.rate);
      if (due > now) return mr::Continuation::resume_after(1ms);
      if (!tracker.try_claim(i)) return mr::Continuation::done();
      watermark.advance_to(mr::Timestamp(mr::Duration(i / kEventsPerMillisecond)));
      const auto choice =
          static_cast<std::int64_t>(mr::detail::hash_value(i) % static_cast<std::uint64_t>(options.keys));
      out.emit({(i / kEventsPerNewKey) + choice, {i % 1000, due}});
    }
  }

  Options options;
  std::int64_t start = nanoseconds_now();
};

/// Adds to each amount how many events its key has had in the window.
struct CountSoFar {
  struct State {
    mr::ValueState<std::int64_t> count{"count"};
  };
  static void process(const KeyedEvent& event, State& state, mr::Output<KeyedEvent>& out) {
    out.emit({event.key, {event.value.amount + ++state.count.edit(), event.value.due}});
  }
};

}  // namespace

int main(int argc, char** argv) {
  Latencies latencies;
  std::atomic<std::uint64_t> checksum = 0;
  std::int64_t events = 0;
  const std::int64_t start = nanoseconds_now();
  const int status = mr::run_main<Options>(argc, argv, [&](mr::Pipeline& p, const Options& options) {
    events = options.events;
    p | mr::Impulse() | mr::named("Source", mr::ParDo(Source{options})) | mr::WindowInto(mr::FixedWindows(5s)) |
        mr::named("CountSoFar", mr::ParDo(CountSoFar{})) | mr::Map([&latencies](const KeyedEvent& event) {
          // Reading the clock for every event would slow the job.
          if (mr::detail::hash_value(event.value.amount + event.value.due) % 128 == 0) latencies.note(event.value.due);
          return mr::KV{event.key % 1000, event.value.amount};
        }) |
        mr::Sum::per_key() | mr::ParDo([&checksum](const mr::KV<std::int64_t, std::int64_t>& sum) {
          checksum += mr::detail::hash_value(sum);
        });
  });
  const double seconds = static_cast<double>(nanoseconds_now() - start) / 1e9;
  std::printf("%.0f %.2f %.2f %llu\n", static_cast<double>(events) / seconds, latencies.milliseconds_at(0.5),
              latencies.milliseconds_at(0.99), static_cast<unsigned long long>(checksum.load()));
  return status;
}

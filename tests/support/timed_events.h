#pragma once

#include <random>
#include <tuple>
#include <vector>

#include "support/pipelines.h"

// Random streams for the transforms that go by their elements' own times.
namespace millrace::test {

struct TimedEvent {
  int key = 0;
  int kind = 0;
  Number time = 0;
  Number id = 0;
  std::string padding{};  ///< It makes a key's events outgrow a small budget.
};

using KeyedEvent = KV<int, TimedEvent>;

/// Events that come out of order, with a watermark that leaves some of them behind.
class EventScript {
 public:
  /// With `distinct_times`, no two events have one time, for transforms whose results depend on how ties arrive.
  EventScript(std::uint64_t seed, int kinds, bool distinct_times) : is_bounded_(seed % 3 == 2) {
    std::mt19937_64 random(seed);
    const auto below = [&random](Number limit) {
      return static_cast<Number>(random() % static_cast<std::uint64_t>(limit));
    };
    const Number keys = 1 + below(6);
    const Number bundles_per_watermark = seed % 4 == 1 ? 25 : 2;
    std::set<Number> used;
    Number watermark = -1000;
    for (Number now = 0; now < 600; now += below(16)) {
      std::vector<Timestamped<KeyedEvent>> bundle;
      for (Number left = below(8); left > 0; --left) {
        const TimedEvent event{static_cast<int>(below(keys)), static_cast<int>(below(kinds)), now - below(40),
                               std::ssize(all_), std::string(static_cast<std::size_t>(below(200)), 'x')};
        if (distinct_times && !used.insert(event.time).second) continue;
        bundle.push_back({{event.key, event}, at(event.time)});
        all_.push_back(event);
        (event.time < watermark && !is_bounded_ ? late_ : on_time_).push_back(event);
      }
      stream_.add_timestamped(std::move(bundle));
      if (below(bundles_per_watermark) != 0 || now - 30 <= watermark) continue;
      watermark = now - 30;
      stream_.advance_watermark_to(at(watermark));
    }
    std::ranges::stable_sort(on_time_, {}, &TimedEvent::time);
  }

  /// Some seeds give a bounded collection, in which nothing is late.
  PCollection<KeyedEvent> read(Pipeline& p) const {
    if (!is_bounded_) return p | stream_;
    return p | Create(all_) | WithTimestamps([](const TimedEvent& event) { return at(event.time); }) |
           WithKeys(&TimedEvent::key);
  }

  /// These are in time order.
  const std::vector<TimedEvent>& on_time() const { return on_time_; }
  const std::vector<TimedEvent>& late() const { return late_; }

 private:
  bool is_bounded_;
  TestStream<KeyedEvent> stream_;
  std::vector<TimedEvent> all_;
  std::vector<TimedEvent> on_time_;
  std::vector<TimedEvent> late_;
};

inline PipelineOptions shape_for(std::uint64_t seed) { return engine_shapes()[seed % engine_shapes().size()]; }

inline PCollection<KeyedEvent> of_kind(const PCollection<KeyedEvent>& events, int kind) {
  return events | Filter([kind](const KeyedEvent& event) { return event.value.kind == kind; });
}

/// Gathers a collection that may be unbounded. It also checks that no element of it is behind the watermark.
template <class T>
std::vector<T> run_on_time(Pipeline& p, const PCollection<T>& results, Number expected_late = -1) {
  std::vector<T> gathered;
  const auto [on_time, late] = results | SplitLate().by_timestamp();
  on_time | Callback([&gathered](const T& result) { gathered.push_back(result); });
  late | Callback([](const T& result) { ADD_FAILURE() << "a late result: " << detail::printed(result); });
  const PipelineResult job = p.run();
  job.wait_until_finish();
  if (expected_late >= 0) {
    EXPECT_EQ(job.metrics().counter("millrace", "dropped_late_elements"), expected_late);
  }
  return sorted(std::move(gathered));
}

}  // namespace millrace::test

#pragma once

#include <millrace/millrace.h>

#include <chrono>
#include <cstdint>
#include <string>

// A job with every kind of state that a checkpoint holds. Its output depends on its input alone, however it is run.
namespace millrace::test {

/// Reports a key's running total each time that it passes a multiple of 200 ms.
struct RunningTotals {
  struct State {
    ValueState<std::int64_t> total{"total"};
    MapState<std::int64_t, std::int64_t> pending{"pending"};
    EventTimerFamily reports{"reports"};
  };

  static void process(const KV<std::int64_t, std::int64_t>& pair, Timestamp time, State& state) {
    const std::int64_t period = time.time_since_epoch().count() / 200;
    state.pending.put(period, state.pending.find(period).value_or(0) + pair.value);
    state.reports.set(std::to_string(period), Timestamp(Duration((period * 200) + 199)));
  }

  static void on_timer(std::int64_t key, FiredTimer timer, State& state, Output<std::string>& out) {
    const std::int64_t period = std::stoll(std::string(timer.tag));
    state.total.edit() += state.pending.find(period).value_or(0);
    state.pending.erase(period);
    out.emit(fmt::format("total {} {} {}", period, key, state.total.edit()));
  }
};

inline std::string describe_sum(const KV<std::int64_t, std::int64_t>& sum, const Window& window, const char* kind) {
  return fmt::format("{} {} {} {}", kind, window.start.time_since_epoch().count(), sum.key, sum.value);
}

/// Ten numbers have each millisecond.
inline Timestamp tally_time(std::int64_t number) { return Timestamp(Duration(number / 10)); }

inline void tally(const PCollection<std::int64_t>& numbers, const std::string& output) {
  using namespace std::chrono_literals;
  using Pair = KV<std::int64_t, std::int64_t>;
  const auto line = [](const char* kind) {
    return Map([kind](const Pair& sum, const Window& window) { return describe_sum(sum, window, kind); });
  };
  const auto offset =
      numbers.pipeline().apply("Offsets", Create<std::int64_t>({1, 2})).apply("Offset", Sum::globally()) |
      AsSingleton();
  const auto pairs = numbers | named("Pair", Map([](std::int64_t x, std::int64_t add) {
                                               return Pair{(x / 7 * 31) % 101, x + add};
                                             }).with_side_inputs(offset));

  const auto fixed = pairs | WindowInto(FixedWindows(100ms));
  const auto most = fixed | Values() | named("Most", Max::globally()) | named("MostView", AsSingleton());
  const auto sums =
      fixed | named("Sums", Sum::per_key()) |
      named("Relative",
            MapValues([](std::int64_t sum, std::int64_t top) { return sum - top; }).with_side_inputs(most)) |
      line("sum");
  const auto sizes = pairs | WindowInto(SlidingWindows(300ms, 100ms)) | named("Groups", GroupByKey()) |
                     MapValues([](const Iterable<std::int64_t>& all) { return std::ssize(all); }) | line("size");
  const auto sessions = pairs | Filter([](const Pair& pair) { return pair.value / 3000 % 2 == 0; }) |
                        WindowInto(Sessions(90ms)) | named("Sessions", Sum::per_key()) | line("session");
  const auto totals = pairs | named("Totals", ParDo(RunningTotals{}));

  PCollectionList<std::string> all(numbers.pipeline());
  for (const auto& lines : {sums, sizes, sessions, totals}) all.push_back(lines | WindowInto(FixedWindows(250ms)));
  all | Flatten() | named("Write", TextIO::write(output).with_num_shards(2));
}

}  // namespace millrace::test

// Streams that are deployed, killed and changed on Flink. Each one's output depends on its input alone.
#include <millrace/millrace.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <random>

#include "support/tally_job.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using Number = std::int64_t;
using Pair = KV<Number, Number>;

struct Options {
  std::string trial = "totals";
  std::string output = "out/x";
  std::string name = "Totals";
  Number count = 40'000;
  Number rate = 1000;
  Number window = 250;
  bool adds_steps = false;
  std::string throw_while;

  void declare(Flags& flags) {
    flags.add("trial", trial, "The job");
    flags.add("output", output, "Output path prefix");
    flags.add("name", name, "The name of the stateful step");
    flags.add("count", count, "How many numbers");
    flags.add("rate", rate, "Numbers a second");
    flags.add("window", window, "The milliseconds over which numbers are summed");
    flags.add("adds_steps", adds_steps, "Add steps that leave the output as it is");
    flags.add("throw_while", throw_while, "A file whose presence makes a step throw");
  }
};

PCollection<Number> numbers(Pipeline& p, const Options& options) {
  return p.apply("Numbers",
                 GenerateSequence::from(0).to(options.count).with_rate(options.rate, 1s).with_timestamps(tally_time));
}

void write_sums(const PCollection<Pair>& pairs, const Options& options) {
  pairs | WindowInto(FixedWindows(Duration(options.window))) | named("Sums", Sum::per_key()) |
      Map([](const Pair& sum, const Window& window) { return describe_sum(sum, window, "sum"); }) |
      named("Write", TextIO::write(options.output));
}

struct PassOn {
  struct State {
    ValueState<std::string> last{"last"};
  };

  static void process(const Pair& pair, State& state, Output<Pair>& out) {
    state.last.write(std::to_string(pair.value));
    out.emit(pair);
  }
};

/// It has a side input, state with timers, and a combine.
void totals(Pipeline& p, const Options& options) {
  const auto offset = p.apply("Offsets", Create<Number>({1, 2})).apply("Offset", Sum::globally()) | AsSingleton();
  const auto pair_up = [file = options.throw_while](Number x, Number add) {
    static const Counter seen("test", "numbers");
    static const Gauge latest("test", "latest");
    if (x % 100 == 0 && !file.empty() && std::filesystem::exists(file)) throw std::runtime_error("the store is down");
    seen.inc();
    latest.set(x);
    return Pair{(x / 7 * 31) % 101, x + add};
  };
  PCollection<Pair> pairs = numbers(p, options) | named("Pair", Map(pair_up).with_side_inputs(offset));
  if (options.adds_steps) {
    const auto subtract = [](const Pair& pair, Number add) { return Pair{pair.key, pair.value + add - 3}; };
    pairs = pairs | named("PassOn", ParDo(PassOn{})) | named("Same", Map(subtract).with_side_inputs(offset));
  }
  write_sums(pairs, options);
  pairs | named(options.name, ParDo(RunningTotals{})) | WindowInto(FixedWindows(250ms)) |
      named("WriteTotals", TextIO::write(options.output + "totals"));
}

/// Each number gets a random token. A step with stable input logs the tokens, so a number must have only one there.
/// What that step emits goes on into windows, where none may be late.
void stable(Pipeline& p, const Options& options) {
  const auto add_token = [](Number x) { return Pair{x, std::random_device()()}; };
  const auto log_token = [path = options.output + ".tokens"](const Pair& pair) {
    std::ofstream(path, std::ios::app) << fmt::format("{} {}\n", pair.key, pair.value);
    return Pair{pair.key % 5, pair.key};
  };
  write_sums(numbers(p, options) | Map(add_token) | named("Log", Map(log_token).with_stable_input()), options);
}

void stable_with_state(Pipeline& p, const Options& options) {
  const auto pairs = numbers(p, options) | Map([](Number x) { return Pair{x % 5, x}; });
  write_sums(pairs | named("PassOn", ParDo(PassOn{}).with_stable_input()), options);
}

/// Appends each batch's time to a file.
void batches(Pipeline& p, const Options& options) {
  const StreamingContext context(p, 100ms);
  context.queue_stream<Number>({{1}, {2}}).foreach_rdd([path = options.output + ".times"](const Rdd<Number>& batch) {
    std::ofstream(path, std::ios::app) << fmt::format("{}\n", batch.time().time_since_epoch().count());
  });
}

/// Has three timers after its window's end, and enough state to push other keys out of a worker's cache.
struct CountDown {
  struct State {
    ValueState<std::string> ballast{"ballast"};
    EventTimerFamily alarms{"alarms"};
  };

  static void process(const Pair&, const Window& window, State& state) {
    state.ballast.write(std::string(2000, 'x'));
    for (int i = 1; i <= 3; ++i) state.alarms.set(std::to_string(i), window.end + Duration(i));
  }

  static void on_timer(Number key, FiredTimer timer, Output<std::string>& out) {
    out.emit(fmt::format("{} {}", key, timer.tag));
  }
};

/// The source ends at once, so the watermark jumps past the window's expiry.
void late_timers(Pipeline& p, const Options& options) {
  numbers(p, options) | Map([](Number x) { return Pair{x, x}; }) |
      WindowInto(FixedWindows(1h)).with_allowed_lateness(1h).discarding() | named("CountDown", ParDo(CountDown{})) |
      Map([path = options.output + ".fired"](const std::string& line) {
        std::ofstream(path, std::ios::app) << line + "\n";
        return 0;
      });
}

/// `count` records of 10 kB, in a job that is a stream. Nothing shrinks them before they have passed through Flink.
void backfill(Pipeline& p, const Options& options) {
  const auto size_of = [](const std::string& record) { return Pair{0, std::ssize(record)}; };
  const auto old = p.apply("Old", GenerateSequence(0, options.count)) |
                   Map([](Number) { return std::string(10'000, 'x'); }) | Reshuffle();
  const auto fresh = p.apply("New", GenerateSequence::from(0).to(1).with_rate(1, 1s).with_timestamps(tally_time)) |
                     Map([](Number) { return std::string(); });
  const auto sizes = PCollectionList(old, fresh) | Flatten() | Map(size_of);
  write_sums(sizes | WithTimestamps([](const Pair&) { return tally_time(0); }), options);
}

void build(Pipeline& p, const Options& options) {
  const std::map<std::string, void (*)(Pipeline&, const Options&)> trials{
      {"totals", totals},   {"stable", stable},           {"stable_with_state", stable_with_state},
      {"batches", batches}, {"late_timers", late_timers}, {"backfill", backfill}};
  trials.at(options.trial)(p, options);
}

}  // namespace
}  // namespace millrace::test

int main(int argc, char** argv) {
  return millrace::run_main<millrace::test::Options>(argc, argv, millrace::test::build);
}

// Pipelines that go by the clock, and print about ten lines a second.
#include <millrace/millrace.h>

#include <cstdio>

namespace mr = millrace;
using namespace std::chrono_literals;

namespace {

struct Options {
  std::string trial;

  void declare(mr::Flags& flags) { flags.add("trial", trial, "Which pipeline").required(); }
};

void print(const std::string& line) {
  fmt::print("{}\n", line);
  if (std::fflush(stdout) != 0) throw std::runtime_error("cannot print");
}

/// Prints each batch's time, and how many batches one key's state has been through.
void batches(mr::Pipeline& p) {
  using Pair = mr::KV<std::string, std::int64_t>;
  const mr::StreamingContext ssc(p, 100ms);
  const auto count = [](const std::vector<std::int64_t>&, std::optional<std::int64_t> calls) {
    return std::optional(calls.value_or(0) + 1);
  };
  const auto none =
      p | mr::GenerateSequence::from(0).with_rate(1, 1000h) | mr::FlatMap([](std::int64_t, mr::Output<Pair>&) {});
  ssc.from_pcollection(none).update_state_by_key(count, {Pair{"key", 0}}).foreach_rdd([](const mr::Rdd<Pair>& rdd) {
    for (const Pair& pair : rdd.collect())
      print(fmt::format("{} {}", rdd.time().time_since_epoch().count(), pair.value));
  });
}

void windows(mr::Pipeline& p) {
  p | mr::GenerateSequence::from(0).with_rate(1, 100ms) | mr::WithKeys([](std::int64_t) { return 0; }) |
      mr::WindowInto(mr::FixedWindows(100ms)) | mr::GroupByKey() |
      mr::Callback([](const mr::KV<int, mr::Iterable<std::int64_t>>& group) {
        for (const std::int64_t number : group.value) print(std::to_string(number));
      });
}

/// Counts with a timer that sets itself again.
struct CountByTimer {
  struct State {
    mr::ValueState<std::int64_t> next{"next"};
    mr::ProcessingTimer tick{"tick"};
  };

  static void process(const mr::KV<int, std::int64_t>& pair, State& state) {
    if (pair.value == 0) state.tick.set_after(100ms);
  }

  static void on_timer(const int&, State& state) {
    print(std::to_string(state.next.edit()++));
    state.tick.set_after(100ms);
  }
};

void timers(mr::Pipeline& p) {
  p | mr::GenerateSequence::from(0).with_rate(1, 1s) | mr::WithKeys([](std::int64_t) { return 0; }) |
      mr::ParDo(CountByTimer{});
}

}  // namespace

int main(int argc, char** argv) {
  return mr::run_main<Options>(argc, argv, [](mr::Pipeline& p, const Options& options) {
    const std::map<std::string, void (*)(mr::Pipeline&)> trials{
        {"batches", batches}, {"windows", windows}, {"timers", timers}};
    trials.at(options.trial)(p);
  });
}

// A chain of keyed stages, each of which adds one to every value that passes it. It fails if the total is wrong.
#include <millrace/millrace.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <string>

namespace mr = millrace;
using namespace std::chrono_literals;

namespace {

using Pair = mr::KV<std::int64_t, std::int64_t>;

constexpr std::int64_t kKeys = 1000;

struct Options {
  std::int64_t stages = 100;
  std::int64_t windows = 10;
  std::string kind = "sum";
  bool stream = false;

  void declare(mr::Flags& flags) {
    flags.add("stages", stages, "How many");
    flags.add("windows", windows, "How many; each has one element for each of 1,000 keys");
    flags.add("kind", kind, "What each stage is: reshuffle, sum or stateful");
    flags.add("stream", stream, "Read an unbounded source");
  }
};

/// Each key has one element in a window, so the count is always one.
struct AddCount {
  struct State {
    mr::ValueState<std::int64_t> count{"count"};
  };
  static void process(const Pair& pair, State& state, mr::Output<Pair>& out) {
    out.emit({pair.key, pair.value + ++state.count.edit()});
  }
};

mr::Timestamp time_of(std::int64_t number) { return mr::Timestamp(std::chrono::seconds(number / kKeys)); }

mr::PCollection<Pair> add_stage(const mr::PCollection<Pair>& pairs, const std::string& kind, const std::string& name) {
  const auto add_one = mr::named(name + "Add", mr::MapValues([](std::int64_t value) { return value + 1; }));
  if (kind == "reshuffle") return pairs | mr::named(name, mr::Reshuffle()) | add_one;
  if (kind == "sum") return pairs | mr::named(name, mr::Sum::per_key()) | add_one;
  if (kind == "stateful") return pairs | mr::named(name, mr::ParDo(AddCount{}));
  throw mr::OptionsError("--kind must be reshuffle, sum or stateful");
}

}  // namespace

int main(int argc, char** argv) {
  std::atomic<std::int64_t> total = 0;
  std::int64_t expected = 0;
  const int status = mr::run_main<Options>(argc, argv, [&](mr::Pipeline& p, const Options& options) {
    const std::int64_t elements = options.windows * kKeys;
    expected = elements * options.stages;
    const auto numbers = options.stream ? p | mr::GenerateSequence::from(0).to(elements).with_timestamps(time_of)
                                        : p | mr::GenerateSequence(0, elements) | mr::WithTimestamps(time_of);
    mr::PCollection<Pair> pairs = numbers | mr::Map([](std::int64_t number) { return Pair{number % kKeys, 0}; }) |
                                  mr::WindowInto(mr::FixedWindows(1s));
    for (std::int64_t stage = 0; stage < options.stages; ++stage)
      pairs = add_stage(pairs, options.kind, fmt::format("Stage{}", stage));
    pairs | mr::ParDo([&total](const Pair& pair) { total += pair.value; });
  });
  if (status != 0 || total == expected) return status;
  std::fprintf(stderr, "the total is %ld, and should be %ld\n", total.load(), expected);
  return 1;
}

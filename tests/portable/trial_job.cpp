// Jobs that are large, go wrong or run long, for the tests of runners.
#include <millrace/millrace.h>
#include <millrace/testing.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <map>
#include <numeric>
#include <thread>

#include "support/tally_job.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using Number = std::int64_t;

constexpr std::size_t kLarge = 20'000'000;

struct Options {
  std::string trial;
  std::string output;
  std::string password;
  Number count = 20'000;
  Number rate = 1000;

  void declare(Flags& flags) {
    flags.add("trial", trial, "The job").required();
    flags.add("output", output, "Output path prefix");
    flags.add("password", password, "A secret, for the trial \"secret\"").secret();
    flags.add("count", count, "How many numbers");
    flags.add("rate", rate, "Numbers a second");
  }
};

void write(const PCollection<Number>& numbers, const Options& options) {
  numbers | Map([](Number x) { return std::to_string(x); }) | TextIO::write(options.output);
}

void large_element(Pipeline& p, const Options& options) {
  const auto large =
      p | Impulse() | Map([](const Bytes&) { return KV<Number, std::string>{0, std::string(kLarge, 'x')}; });
  const auto sizes = [](const KV<Number, Iterable<std::string>>& group, const std::vector<std::string>& side) {
    return std::ssize(*group.value.begin()) + std::ssize(side.at(0));
  };
  write(large | Reshuffle() | GroupByKey() | Map(sizes).with_side_inputs(large | Values() | AsList()), options);
}

/// Values never enter the graph that a runner sees, but names do.
void large_graph(Pipeline& p, const Options& options) {
  const auto values = p | Create({std::string(kLarge, 'x')}) | Reshuffle();
  write(values.apply(std::string(kLarge, 'n'), Map([](const std::string& text) { return std::ssize(text); })), options);
}

void hot_key(Pipeline& p, const Options& options) {
  const auto sum = [](const KV<Unit, Iterable<Number>>& all) {
    return std::accumulate(all.value.begin(), all.value.end(), Number{0});
  };
  write(p | GenerateSequence(0, 10'000'000) | WithKeys([](Number) { return Unit{}; }) | GroupByKey() | Map(sum),
        options);
}

/// One bundle emits 400 MB, which is more than a Java runner takes before the bundle's end.
void large_bundle(Pipeline& p, const Options& options) {
  const auto emit = [](const Bytes&, Output<std::string>& out) {
    for (int i = 0; i < 4000; ++i) out.emit(std::string(100'000, 'x'));
  };
  write(p | Impulse() | ParDo(emit) | Reshuffle() | Map([](const std::string& text) { return std::ssize(text); }) |
            Sum::globally(),
        options);
}

/// The numbers below `count`, which 7,919 must not divide, are scrambled and then written in order.
void sorts(Pipeline& p, const Options& options) {
  const auto scrambled = [count = options.count](Number x) { return std::to_string(x * 7919 % count); };
  const auto number_of = [](const std::string& line) { return std::stoll(line); };
  p | GenerateSequence(0, options.count) | Map(scrambled) |
      TextIO::write(options.output).with_num_shards(5).sorted_by(number_of);
}

/// One branch fails only well after the other has written all that it has.
void throws(Pipeline& p, const Options& options) {
  write(p | GenerateSequence(0, 3), options);
  p | Create<Number>({41}) | named("Check", ParDo([](Number) {
                                     std::this_thread::sleep_for(2s);
                                     throw std::invalid_argument("it is not \xff 42");
                                   }));
}

void crashes(Pipeline& p, const Options&) {
  p | Impulse() | ParDo([](const Bytes&) { std::raise(SIGKILL); });
}

void impure(Pipeline& p, const Options&) {
  p | Impulse() | named(std::to_string(::getpid()), ParDo([](const Bytes&) {}));
}

void secret(Pipeline& p, const Options& options) {
  if (options.password.empty()) throw std::runtime_error("there is no password");
  p | Impulse() |
      ParDo([password = options.password](const Bytes&) { throw std::runtime_error("refused: " + password); });
}

/// Its output depends on its input alone, however it is run.
void tallies(Pipeline& p, const Options& options) {
  using Pair = KV<Number, Number>;
  const auto line = [](const char* kind) {
    return Map([kind](const Pair& sum, const Window& window) { return describe_sum(sum, window, kind); });
  };
  const auto pairs =
      p | GenerateSequence::from(0).to(options.count).with_rate(options.rate, 1s).with_timestamps(tally_time) |
      Map([](Number x) { return Pair{(x / 7 * 31) % 101, x}; });
  const auto sums = pairs | WindowInto(SlidingWindows(300ms, 100ms)) | Sum::per_key() | line("sum");
  const auto sessions = pairs | WindowInto(Sessions(50ms)) | Sum::per_key() | line("session");
  PCollectionList<std::string> all(p);
  for (const auto& lines : {sums, sessions, pairs | ParDo(RunningTotals{})})
    all.push_back(lines | WindowInto(FixedWindows(250ms)));
  all | Flatten() | TextIO::write(options.output);
}

/// Never ends. It leaves a file once a bundle is finalized.
void finalizes(Pipeline& p, const Options& options) {
  p | GenerateSequence::from(0).with_rate(10, 1s) | ParDo([path = options.output](Number, BundleFinalizer& finalizer) {
    finalizer.after_commit([path] { std::ofstream(path) << "finalized"; });
  });
}

void collects(Pipeline& p, const Options&) { p | Impulse() | Collect(); }
void calls_back(Pipeline& p, const Options&) {
  p | Impulse() | Callback([](const Bytes&) {});
}

void has_no_coder(Pipeline& p, const Options&) {
  const auto pointers = p | Impulse() | Map([](const Bytes&) { return std::make_shared<int>(); });
  PCollectionList(pointers, pointers) | Flatten() | named("Merge", Reshuffle());
}

void build(Pipeline& p, const Options& options) {
  const std::map<std::string, void (*)(Pipeline&, const Options&)> trials{{"large_element", large_element},
                                                                          {"large_graph", large_graph},
                                                                          {"hot_key", hot_key},
                                                                          {"large_bundle", large_bundle},
                                                                          {"sorts", sorts},
                                                                          {"throws", throws},
                                                                          {"crashes", crashes},
                                                                          {"impure", impure},
                                                                          {"secret", secret},
                                                                          {"tallies", tallies},
                                                                          {"finalizes", finalizes},
                                                                          {"collects", collects},
                                                                          {"calls_back", calls_back},
                                                                          {"has_no_coder", has_no_coder}};
  trials.at(options.trial)(p, options);
}

}  // namespace
}  // namespace millrace::test

int main(int argc, char** argv) {
  return millrace::run_main<millrace::test::Options>(argc, argv, millrace::test::build);
}

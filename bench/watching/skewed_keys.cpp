// A stream that does little but what watching adds to: it updates a distribution for every element, and sends every
// element to a keyed step, a quarter of them with one key. It prints how many that step counted.
#include <millrace/millrace.h>

#include <cstdint>

namespace mr = millrace;

namespace {

using Pair = mr::KV<std::int64_t, std::int64_t>;

struct Options {
  std::int64_t events = 0;

  void declare(mr::Flags& flags) { flags.add("events", events, "How many to send").required(); }
};

struct CountByKey {
  struct State {
    mr::ValueState<std::int64_t> count{"count"};
  };

  void process(const Pair&, State& state) const {
    ++state.count.edit();
    counted.inc();
  }

  mr::Counter counted{"bench", "counted"};
};

void build(mr::Pipeline& p, const Options& options) {
  const auto label = [sizes = mr::Distribution("bench", "sizes")](std::int64_t number) {
    sizes.update(number % 100'000);
    return Pair{number % 4 == 0 ? 0 : number % 10'007, number};
  };
  p | mr::GenerateSequence::from(0).to(options.events) | mr::Map(label) | mr::ParDo(CountByKey{});
}

void report(const mr::PipelineResult& result) { fmt::print("{}\n", result.metrics().counter("bench", "counted")); }

}  // namespace

int main(int argc, char** argv) { return mr::run_main<Options>(argc, argv, build, report); }

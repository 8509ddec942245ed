// Two jobs whose input comes far faster than a slow step takes it. That step prints each number that it is given.
#include <millrace/millrace.h>

#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <thread>

namespace mr = millrace;

namespace {

struct Options {
  std::optional<std::int64_t> numbers;
  std::string output;
  mr::Duration delay{};

  void declare(mr::Flags& flags) {
    flags.add("numbers", numbers, "How many; by default, the stream has no end");
    flags.add("output", output, "Run the batch job, which writes to this prefix, in place of the stream");
    flags.add("delay", delay, "What the slow step takes for each number");
  }
};

struct SlowStep {
  void process(std::int64_t number, mr::Output<std::string>& out) const {
    fmt::print("{}\n", number);
    if (delay != mr::Duration::zero()) {
      std::fflush(stdout);
      std::this_thread::sleep_for(delay);
    }
    out.emit(std::to_string(number));
  }

  mr::Duration delay;
};

void build(mr::Pipeline& p, const Options& options) {
  if (options.output.empty()) {
    const auto endless = mr::GenerateSequence::from(0);
    p | (options.numbers ? endless.to(*options.numbers) : endless) |
        mr::named("Slow", mr::ParDo(SlowStep{options.delay}).with_stable_input());
    return;
  }
  if (!options.numbers) throw mr::OptionsError("the batch job needs --numbers");
  p | mr::GenerateSequence(0, *options.numbers) | mr::Reshuffle() |
      mr::named("Slow", mr::ParDo(SlowStep{options.delay})) | mr::TextIO::write(options.output);
}

}  // namespace

int main(int argc, char** argv) { return mr::run_main<Options>(argc, argv, build); }

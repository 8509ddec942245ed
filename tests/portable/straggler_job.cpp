// Jobs for the tests of what a runner asks of a job while it runs.
#include <millrace/millrace.h>

#include <filesystem>
#include <iostream>
#include <thread>

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using Number = std::int64_t;

constexpr Number kCount = 20'000;

struct Options {
  std::string output;
  std::string drain_when;

  void declare(Flags& flags) {
    flags.add("output", output, "Output path prefix").required();
    flags.add("drain_when", drain_when, "Run a stream instead, and drain it once this file exists");
  }
};

/// Has one restriction, which would take a quarter of an hour. It is slow only until that has been cut.
struct Straggle {
  static OffsetRange initial_restriction(const Bytes&) { return {0, kCount}; }
  static auto cut_restriction(const Bytes&, const OffsetRange& rest, double fraction) { return rest.cut(fraction); }

  static void process(const Bytes&, OffsetTracker& tracker, Output<std::string>& out) {
    const OffsetRange range = tracker.restriction();
    const bool is_slow = range.end == kCount && range.begin < kCount / 4;
    for (Number number = range.begin; tracker.try_claim(number); ++number) {
      if (is_slow) std::this_thread::sleep_for(50ms);
      Counter("trial", "numbers").inc();
      out.emit(fmt::format("{} {}", number, range.end));
    }
  }
};

int run(const PipelineOptions& options) {
  const auto& own = options.as<Options>();
  Pipeline p(options);
  if (own.drain_when.empty()) {
    p | Impulse() | named("Straggle", ParDo(Straggle{})) | TextIO::write(own.output);
    const PipelineResult job = p.run();
    job.wait_until_finish();
    for (const auto& each : job.metrics().counters)
      std::cout << each.step << ' ' << each.name << ' ' << each.value << '\n';
    return 0;
  }
  p | GenerateSequence::from(0);
  const PipelineResult job = p.run();
  while (!std::filesystem::exists(own.drain_when) && job.wait_until_finish(20ms) == JobState::kRunning) {
  }
  job.drain();
  return job.wait_until_finish() == JobState::kDrained ? 0 : 1;
}

}  // namespace
}  // namespace millrace::test

int main(int argc, char** argv) try {
  return millrace::test::run(millrace::PipelineOptions::from_args<millrace::test::Options>(argc, argv));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

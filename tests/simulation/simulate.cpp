// Runs random jobs under the simulator. Usage: simulate FIRST_SEED COUNT [SPILL_FOLDER]
#include <fmt/format.h>
#include <millrace/base/log.h>

#include <exception>
#include <stdexcept>
#include <string>

#include "simulation/random_job.h"

namespace {

using millrace::test::SeedReport;

/// Every so many seeds are run twice, to check that a failing one could be replayed.
constexpr std::uint64_t kReplayEvery = 20;

/// With this many seeds, each kind of trouble must have come up, or the simulation has stopped testing it.
constexpr std::uint64_t kEnoughForAll = 100;

int simulate(std::uint64_t first, std::uint64_t count, const std::string& folder) {
  SeedReport total;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    try {
      const SeedReport report = millrace::test::run_random_job(seed, folder);
      if (seed % kReplayEvery == 0 && millrace::test::run_random_job(seed, folder).trace != report.trace)
        throw std::runtime_error("a second run made other moves");
      for (const auto field : {&SeedReport::crashes, &SeedReport::stops, &SeedReport::checkpoints,
                               &SeedReport::runs_that_spilled, &SeedReport::runs_with_restored_queues})
        total.*field += report.*field;
    } catch (const std::exception& error) {
      fmt::print("seed {0} failed: {1}\nReplay it with: simulate {0} 1\n", seed, error.what());
      return 1;
    }
  }
  fmt::print(
      "{} seeds agree with the model: {} crashes, {} stops, {} checkpoints, {} runs that spilled, {} that "
      "resumed saved queues\n",
      count, total.crashes, total.stops, total.checkpoints, total.runs_that_spilled, total.runs_with_restored_queues);
  const bool has_all =
      total.crashes != 0 && total.stops != 0 && total.runs_that_spilled != 0 && total.runs_with_restored_queues != 0;
  return has_all || count < kEnoughForAll ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) throw std::invalid_argument("usage: simulate FIRST_SEED COUNT [SPILL_FOLDER]");
  millrace::set_log_sink([](millrace::LogLevel, std::string_view) {});
  return simulate(std::stoull(argv[1]), std::stoull(argv[2]), argc > 3 ? argv[3] : "");
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}

// A job drawn from a seed, and a plain model of what it must give, however it is scheduled, stopped or killed.
#pragma once

#include <cstdint>
#include <string>

namespace millrace::test {

/// What happened in the runs of one seed.
struct SeedReport {
  std::uint64_t trace = 0;  ///< A hash of every move. It is the same whenever the seed is run.
  std::size_t crashes = 0;
  std::size_t stops = 0;
  std::size_t checkpoints = 0;
  std::size_t runs_that_spilled = 0;
  std::size_t runs_with_restored_queues = 0;  ///< Those that found elements in a queue that is usually empty.
};

/// Runs the seed's job to its end, through crashes and stops and with other workers and limits each time. Throws if the
/// job fails, hangs or differs from the model. It spills to `temp_location`.
SeedReport run_random_job(std::uint64_t seed, const std::string& temp_location);

}  // namespace millrace::test

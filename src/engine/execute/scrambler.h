#pragma once

#include <cstdint>
#include <random>

#include "millrace/stage/batch.h"

namespace millrace::engine {

/// Takes every liberty with a test's data that a cluster may take.
class Scrambler {
 public:
  explicit Scrambler(std::uint64_t seed) : random_(seed) {}

  /// Replaces each value that has a coder by its decoded encoding, and shuffles the rows. Throws if a coder does not
  /// read back what it wrote.
  void scramble(stage::Batch& batch);

  bool ends_bundle_now() { return random_() % 2 == 0; }

 private:
  std::mt19937_64 random_;
};

}  // namespace millrace::engine

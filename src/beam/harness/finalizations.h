#pragma once

#include <cstdint>
#include <deque>
#include <string>

#include "runner/callbacks.h"

namespace millrace::harness {

/// What bundles want done once they are durable.
///
/// When a checkpoint completes, Flink finalizes every bundle that has ended, even one that came after its barrier. So
/// there a bundle's callbacks wait for the next checkpoint too. Only the finalization of a later bundle tells of that,
/// and only if it is of the same subtask, each of which has a descriptor of its own. Where several checkpoints may be
/// under way at once, the callbacks wait for that many more.
class Finalizations {
 public:
  /// `rounds` is how many checkpoints must complete after the one that finalizes a bundle.
  explicit Finalizations(std::size_t rounds) : rounds_(rounds) {}

  /// Takes the callbacks of a bundle that has ended. Returns whether to ask for its finalization.
  bool add(const std::string& instruction, const std::string& descriptor, runner::Callbacks callbacks);

  /// Returns what to run now that the runner has finalized it.
  runner::Callbacks take(const std::string& instruction);

 private:
  struct Ended {
    std::string instruction;
    std::string descriptor;
    runner::Callbacks callbacks;
    std::uint64_t ended_at;
    std::uint64_t finalized_at = UINT64_MAX;  ///< Each round that passes moves this on.
    std::size_t rounds_passed = 0;
  };

  std::size_t rounds_;
  std::uint64_t clock_ = 0;
  std::deque<Ended> bundles_;  // The oldest comes first.
};

}  // namespace millrace::harness

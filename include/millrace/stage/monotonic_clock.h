#pragma once

#include <chrono>

namespace millrace::stage {

/// The clock by which work is divided into turns and batches. It is the system's steady clock, unless a simulation
/// stands in for that. Thread-safe.
class MonotonicClock {
 public:
  virtual ~MonotonicClock() = default;
  virtual std::chrono::steady_clock::time_point now() const { return std::chrono::steady_clock::now(); }

  static const MonotonicClock& system() {
    static const MonotonicClock clock;
    return clock;
  }
};

}  // namespace millrace::stage

#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>

inline std::int64_t nanoseconds_now() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

/// A histogram of latencies up to two seconds, in steps of 50 microseconds. Thread-safe.
class Latencies {
 public:
  /// Notes the arrival of an event that its source should have emitted at `due`.
  void note(std::int64_t due) {
    ++counts_.at(std::min(static_cast<std::size_t>((nanoseconds_now() - due) / kStep), counts_.size() - 1));
  }

  double milliseconds_at(double share) const {
    std::int64_t total = 0;
    for (const auto& count : counts_) total += count;
    std::size_t step = 0;
    for (std::int64_t seen = 0; static_cast<double>(seen) < share * static_cast<double>(total); ++step)
      seen += counts_.at(step);
    return static_cast<double>(step) * kStep / 1e6;
  }

 private:
  static constexpr std::int64_t kStep = 50'000;
  std::array<std::atomic<std::int64_t>, 40'000> counts_{};
};

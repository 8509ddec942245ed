#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>

namespace millrace::stage {

/// How many rows to pass on at once so that they take about `goal`, given that the last `rows` took `time` under the
/// limit `present`. The limit grows only by steps, since a few quick rows say little about the next thousand.
inline std::size_t paced_rows(std::size_t present, std::size_t rows, std::chrono::nanoseconds time,
                              std::chrono::nanoseconds goal) {
  constexpr std::size_t kFastestGrowth = 8;
  const auto fitting = rows * static_cast<std::size_t>(goal.count()) /
                       static_cast<std::size_t>(std::max(time, std::chrono::nanoseconds(1)).count());
  return std::clamp<std::size_t>(fitting, 1, std::max(present, kFastestGrowth * rows));
}

}  // namespace millrace::stage

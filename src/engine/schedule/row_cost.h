#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <optional>

#include "engine/schedule/job_clock.h"
#include "engine/schedule/policy.h"
#include "stage/pacing.h"

namespace millrace::engine {

/// How long a stage takes for a row of its input, going by its latest task. Thread-safe.
class RowCost {
 public:
  using Seconds = std::chrono::duration<double>;

  void note(std::size_t rows, SteadyDuration time) {
    per_row_ = Seconds(std::max<SteadyDuration>(time, SteadyDuration(1))) / static_cast<double>(rows);
    rows_per_turn_ = stage::paced_rows(rows_per_turn_, rows, time, kTurnTime);
  }

  /// Empty until a task has been timed.
  std::optional<Seconds> time_for(std::size_t rows) const {
    const Seconds per_row = per_row_;
    if (per_row == Seconds::zero()) return std::nullopt;
    return per_row * static_cast<double>(rows);
  }

  /// How many rows can be expected to take no longer than a turn.
  std::size_t rows_per_turn() const { return rows_per_turn_; }

 private:
  std::atomic<Seconds> per_row_ = Seconds::zero();
  std::atomic<std::size_t> rows_per_turn_ = 1;
};

}  // namespace millrace::engine

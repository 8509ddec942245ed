#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string_view>

#include "runner/job_status.h"

namespace millrace::status {

/// A job's chief figures over the last stretch of time, as a bounded number of points. A point has the mean rate of its
/// interval, and the highest of each level, so that a short peak still shows in a long history.
class History {
 public:
  enum Level : std::uint8_t {
    kWatermarkLag,
    kBacklogElements,
    kBacklogSeconds,
    kBacklogBytes,
    kStateBytes,
    kSavedBytes,
    kMemoryBytes,
    kCheckpointSeconds,
    kLevelCount
  };

  /// The names by which the page knows the levels.
  static constexpr std::array<std::string_view, kLevelCount> kLevelNames{
      "watermarkLag", "backlogElements", "backlogSeconds", "backlogBytes",
      "stateBytes",   "savedBytes",      "memoryBytes",    "checkpointSeconds"};

  /// Those that are empty are not known, or do not apply.
  using Levels = std::array<std::optional<double>, kLevelCount>;

  struct Point {
    Timestamp at{};  ///< The end of its interval.
    double rate = 0;
    Levels levels{};
  };

  History(runner::Seconds interval, std::size_t most_points) : interval_(interval), most_points_(most_points) {}

  /// Takes in one look at a job that has run for `elapsed`, and has taken in `elements` in all.
  void add(Timestamp at, runner::Seconds elapsed, double elements, const Levels& levels);

  /// They come oldest first.
  const std::deque<Point>& points() const { return points_; }

 private:
  runner::Seconds interval_;
  std::size_t most_points_;
  std::deque<Point> points_;

  // These are of the interval that is under way.
  runner::Seconds began_at_{};
  double elements_before_ = 0;
  Levels highest_{};
};

}  // namespace millrace::status

#pragma once

#include <chrono>
#include <compare>
#include <cstdint>

namespace millrace {

using Duration = std::chrono::milliseconds;

/// Event time: milliseconds since the Unix epoch, within Beam's bounds.
using Timestamp = std::chrono::sys_time<Duration>;

inline constexpr Timestamp kMinTimestamp{Duration{-9223372036854775}};

/// As a watermark, says that no more elements will come.
inline constexpr Timestamp kMaxTimestamp{Duration{9223372036854775}};

inline constexpr Timestamp kEndOfGlobalWindow = kMaxTimestamp - std::chrono::hours(24);

/// The interval [start, end). By default, the global window.
struct Window {
  Timestamp start = kMinTimestamp;
  Timestamp end = kEndOfGlobalWindow + Duration(1);

  constexpr Timestamp max_timestamp() const { return end - Duration(1); }
  constexpr bool is_global() const { return *this == Window{}; }

  friend constexpr bool operator==(const Window&, const Window&) = default;

  /// Windows sort in the order in which the watermark passes them.
  friend constexpr std::strong_ordering operator<=>(const Window& a, const Window& b) {
    return a.end != b.end ? a.end <=> b.end : a.start <=> b.start;
  }
};

/// Whether a watermark says that the window is complete.
constexpr bool has_passed(Timestamp watermark, const Window& window) {
  return watermark >= window.end || watermark == kMaxTimestamp;
}

/// Which firing of its window an element came from. By default, that of an element that was never grouped.
struct Pane {
  enum class Timing : std::uint8_t { kEarly, kOnTime, kLate, kUnknown };

  bool is_first = true;
  bool is_last = true;
  Timing timing = Timing::kUnknown;
  std::int64_t index = 0;
  std::int64_t on_time_index = 0;  ///< -1 for an early pane.

  friend constexpr bool operator==(const Pane&, const Pane&) = default;
};

/// All that the model attaches to an element.
struct Stamp {
  Timestamp time = kMinTimestamp;
  Window window{};
  Pane pane{};

  friend constexpr bool operator==(const Stamp&, const Stamp&) = default;
};

}  // namespace millrace

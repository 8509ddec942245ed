#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>

namespace millrace {

/// A length of time. Coarser `std::chrono` durations, such as `10s`, convert to it.
using Duration = std::chrono::milliseconds;

/// Event time: milliseconds since the Unix epoch, within Beam's bounds.
using Timestamp = std::chrono::sys_time<Duration>;

/// The earliest time, which an element of a bounded source has unless it is given another.
inline constexpr Timestamp kMinTimestamp{Duration{-9223372036854775}};

/// A watermark at this time says that no more elements will come.
inline constexpr Timestamp kMaxTimestamp{Duration{9223372036854775}};

/// The last moment of the global window.
inline constexpr Timestamp kEndOfGlobalWindow = kMaxTimestamp - std::chrono::hours(24);

/// This is later than any watermark or clock, so it stands for a timer that is not set.
inline constexpr Timestamp kNoTime = Timestamp::max();

/// The time of day. It follows the system's clock, but never steps: see `SmoothClock`.
Timestamp wall_time();

/// Formats a time as in ISO 8601, like 2026-01-31T12:00:00.000Z, or in milliseconds if the year has more than four
/// digits.
std::string format_time(Timestamp time);

/// The latest of `origin + n * step` that is not after `time`.
constexpr Timestamp floor_to(Timestamp time, Duration step, Duration origin = {}) {
  const Duration into = (time.time_since_epoch() - origin) % step;
  return time - (into < Duration(0) ? into + step : into);
}

/// A window is the interval [start, end). The default is the global window.
struct Window {
  Timestamp start = kMinTimestamp;
  Timestamp end = kEndOfGlobalWindow + Duration(1);

  /// The encoded further fields of a user-defined window, or null: see `make_window`.
  std::shared_ptr<const std::string> extra{};

  /// The last millisecond that is in the window.
  Timestamp max_timestamp() const { return end - Duration(1); }

  bool is_global() const { return start == kMinTimestamp && max_timestamp() == kEndOfGlobalWindow && !extra; }
  std::string_view extra_bytes() const { return extra ? std::string_view(*extra) : std::string_view(); }

  friend bool operator==(const Window& a, const Window& b) {
    return a.end == b.end && a.start == b.start && (a.extra == b.extra || a.extra_bytes() == b.extra_bytes());
  }

  /// Windows sort in the order in which the watermark passes them.
  [[gnu::always_inline]] friend std::strong_ordering operator<=>(const Window& a, const Window& b) {
    if (a.end != b.end) return a.end <=> b.end;
    if (a.start != b.start) return a.start <=> b.start;
    return a.extra == b.extra ? std::strong_ordering::equal : a.extra_bytes() <=> b.extra_bytes();
  }

  friend std::ostream& operator<<(std::ostream& out, const Window& window);
};

/// Whether a watermark says that the window is complete.
inline bool has_passed(Timestamp watermark, const Window& window) {
  return watermark >= window.end || watermark == kMaxTimestamp;
}

/// Says which firing of its window an element came from. The default is the pane of an element that was never grouped.
struct Pane {
  /// Says whether a pane is from before, at or after the moment at which the watermark passed its window.
  enum class Timing : std::uint8_t { kEarly, kOnTime, kLate, kUnknown };

  bool is_first = true;
  bool is_last = true;
  Timing timing = Timing::kUnknown;

  /// The pane's number among those of its key and window, from 0.
  std::int64_t index = 0;

  std::int64_t on_time_index = 0;  ///< It is -1 for an early pane.

  friend constexpr bool operator==(const Pane&, const Pane&) = default;
};

/// The timestamp, window and pane that Beam's model attaches to an element.
struct Stamp {
  Timestamp time = kMinTimestamp;
  Window window{};
  Pane pane{};

  friend bool operator==(const Stamp&, const Stamp&) = default;
};

}  // namespace millrace

#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>

#include "millrace/io/part_time.h"

// Checkpoints hold these structs. Those of format version 1 have no field names, so fields are added only at the ends.
namespace millrace::kinesis {

/// Sorts as records do. Sequence numbers are too long for any integer, and have no leading zeros.
inline auto record_order(std::string_view sequence_number, std::int64_t sub_sequence_number) {
  return std::tuple(sequence_number.size(), sequence_number, sub_sequence_number);
}

/// A place in a shard.
struct Position {
  enum class Kind : std::uint8_t { kTrimHorizon, kAtTimestamp, kAfterRecord, kShardEnd };

  Kind kind = Kind::kTrimHorizon;
  std::string sequence_number{};
  std::int64_t sub_sequence_number = 0;
  Timestamp time = kMinTimestamp;  ///< The time to start at or, for the horizon, the time when that was decided.

  static Position after(std::string_view sequence_number, std::int64_t sub_sequence_number) {
    return {Kind::kAfterRecord, std::string(sequence_number), sub_sequence_number};
  }
  static Position end() { return {Kind::kShardEnd}; }

  bool has_ended() const { return kind == Kind::kShardEnd; }

  /// No start is past another.
  bool is_past(const Position& other) const {
    if (kind != other.kind) return kind > std::max(other.kind, Kind::kAtTimestamp);
    return record_order(sequence_number, sub_sequence_number) >
           record_order(other.sequence_number, other.sub_sequence_number);
  }

  friend bool operator==(const Position&, const Position&) = default;
};

/// How far a shard has been read. Times are by Kinesis's clock, or the earliest if they are not known.
struct Progress {
  Position position{};
  Timestamp read_through = kMinTimestamp;  ///< No unread record arrived much before this.
  Timestamp last_arrival = kMinTimestamp;
  Timestamp latest_event = kMinTimestamp;  ///< The event time by the user's function. No one record moves it by itself.

  // The lease table has no place for these.
  PartTime event_time{};
  std::optional<Duration> behind{};

  /// A stored `latest_event` may be a time from the far future.
  Timestamp event_time_reached() const { return std::min(latest_event, last_arrival); }

  /// Whether to store it in place of `stored`. An idle shard's time matters only against the retention period.
  bool is_news_to(const Progress& stored) const {
    if (position.is_past(stored.position)) return true;
    return !position.has_ended() && !stored.position.is_past(position) &&
           read_through > stored.read_through + std::chrono::minutes(10);
  }
};

}  // namespace millrace::kinesis

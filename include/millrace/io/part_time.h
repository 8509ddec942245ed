#pragma once

#include <algorithm>

#include "millrace/base/time.h"

namespace millrace {

/// What the records of one partition, shard or file have shown of its event time. A source keeps one for each part in
/// its cursor, so checkpoints hold these fields.
///
/// One wrong timestamp must not make the records after it late. So a record's time is confirmed only by the next
/// record, and a time that is ahead of the clock counts only once the clock has reached it.
struct PartTime {
  /// Takes in the time of the part's next record.
  void observe(Timestamp time, Timestamp clock, Duration max_out_of_order) {
    if (time > clock) {
      ahead_from = std::min(ahead_from, time);
      ahead_until = std::min(ahead_last, time);
      ahead_last = time;
      return;
    }
    // A record that is late already says nothing about its neighbours.
    if (time + max_out_of_order < confirmed) return;
    if (time + max_out_of_order >= last) confirmed = std::max(confirmed, last);
    last = time;
    ahead_from = kNoTime;
    ahead_until = kMinTimestamp;
    ahead_last = kMinTimestamp;
  }

  /// The time that the part has certainly reached.
  Timestamp certain(Timestamp clock) const {
    if (clock < ahead_from) return confirmed;
    return std::max(confirmed, std::min(clock, ahead_until));
  }

  /// The time of the newest record that is not ahead of the clock. No other record has confirmed it yet.
  Timestamp unconfirmed(Timestamp clock) const { return ahead_last <= clock ? std::max(last, ahead_last) : last; }

  Timestamp confirmed = kMinTimestamp;
  Timestamp last = kMinTimestamp;

  // These describe the newest records, if they were all ahead of the clock when they were read. A producer whose clock
  // is fast sends only such records, and its windows then close as our clock reaches them.
  Timestamp ahead_from = kNoTime;         ///< The earliest time among those records.
  Timestamp ahead_until = kMinTimestamp;  ///< The earlier time of the last two.
  Timestamp ahead_last = kMinTimestamp;

  Duration quiet_for{};  ///< How long the running job has seen that the part has nothing to read.
};

}  // namespace millrace

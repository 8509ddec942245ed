#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "connectors/kafka/consumer.h"

// Checkpoints hold these structs. Those of format version 1 have no field names and only the first few fields, which
// must therefore stay where they are.
namespace millrace::kafka {

struct Progress {
  std::int64_t offset = RD_KAFKA_OFFSET_BEGINNING;
  Timestamp latest = kMinTimestamp;  ///< The time that it is known to have reached.

  LogMark log{};
  PartTime time{};
  bool is_log_append_time = false;  ///< The broker stamped the last record.
};

/// A reader's restriction: its share of the partitions, present and future.
struct Cursor {
  bool includes(const Partition& partition) const;

  std::uint64_t reader = 0;
  std::uint64_t readers = 1;
  std::map<Partition, Progress> partitions{};
  Partition last_read{};

  /// The time of the metadata that the cursor last followed. Checkpoints hold the field by this name.
  Timestamp surveyed_at = kMinTimestamp;
};

/// Takes in new partitions. Throws `FatalError` for a topic that was created again, unless its loss is accepted.
void follow_metadata(Cursor& cursor, const Consumer::Metadata& metadata, bool accepts_loss);

}  // namespace millrace::kafka

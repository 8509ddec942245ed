#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "connectors/kinesis/lease_row.h"

namespace millrace::kinesis {

/// A stream's shards and their rows at one moment, for readers to go by.
struct ShardMap {
  struct Entry {
    Shard shard{};           ///< A shard that is no longer listed is here until its row ends.
    std::uint64_t number{};  ///< This decides which reader the shard is dealt to.
    bool has_row = false;
    Progress stored{};
    bool parents_have_ended = true;
    bool closed_before_start = false;  ///< The stored position is an initial time, and the shard has nothing so late.

    // Its records come after all of its ancestors'.
    Timestamp ancestors_read_through = kMinTimestamp;
    /// The event time of the slowest parent, whose producers go on here. There is none if no ancestor had a record.
    std::optional<Timestamp> parents_event_time{};
  };

  /// Records that arrived before this may have expired.
  Timestamp horizon() const { return listed_at - stream.retention; }

  std::uint64_t version = 0;  ///< It differs from that of any other shard map, even of another run.
  StreamSummary stream{};
  Timestamp listed_at{};
  Timestamp table_created_at{};
  AppMetadata metadata{};
  std::map<std::string, Entry> entries{};
};

std::map<std::string, ShardMap::Entry> shard_map_entries(const Listing& listing, const LeaseRows& rows,
                                                         const std::set<std::string>& long_finished);

}  // namespace millrace::kinesis

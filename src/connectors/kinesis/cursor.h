#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "connectors/kinesis/shard_map.h"
#include "connectors/kinesis/source.h"

namespace millrace::kinesis {

/// A reader's restriction: its share of the shards, present and future, and how far it is in each. Checkpoints hold it.
struct Cursor {
  std::string job{};  ///< It is the same for all of a job's readers, and for as long as its checkpoints last.
  std::uint64_t reader = 0;
  std::uint64_t readers = 1;
  std::map<std::string, Progress> shards{};
  std::string last_read{};

  // These identify the shard map that the reader last followed. Checkpoints hold the fields by these names.
  std::uint64_t roster_version = 0;
  std::string stream{};
  Timestamp table_created_at{};

  // These count towards `max_records` and `max_read_time`.
  std::int64_t records = 0;
  std::optional<Timestamp> started_at{};

  bool includes(const ShardMap::Entry& entry) const { return entry.number % readers == reader; }
};

/// Takes in new shards, and forgets expired ones. Throws `FatalError` if the table does not go with the job's state.
void follow_shard_map(Cursor& cursor, const ShardMap& shard_map, const Source& source);

}  // namespace millrace::kinesis

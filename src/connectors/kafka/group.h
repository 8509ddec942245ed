#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "connectors/kafka/client.h"
#include "millrace/base/byte_size.h"

// A consumer group only stores our offsets. We never join it, since a job reads every partition.
namespace millrace::kafka {

/// A partition's queue gains nothing from more memory than this.
inline constexpr ByteSize kUsualPartitionMemory = MiB(8);

/// Returns the settings of a consumer that buffers about `partition_bytes` of each partition.
Role consumer_role(const ReadOptions& options, std::size_t partition_bytes = kUsualPartitionMemory.bytes);

/// Gives each offset of the list this text, which the group stores with it.
void set_metadata(const Client& client, const PartitionList& list, std::string_view metadata);

/// Returns what went wrong, if anything. Offsets that go with a job's state are marked so.
std::optional<std::string> commit_offsets(Client& client, const Offsets& offsets, bool go_with_state);

/// Where a new job starts in each partition. Throws `FatalError`.
Offsets find_start(const ReadOptions& options, bool keeps_state);

}  // namespace millrace::kafka

#pragma once

#include <string>
#include <vector>

#include "connectors/kafka/client.h"

// A consumer group only stores our offsets. We never join it, since a job reads every partition.
namespace millrace::kafka {

Role consumer_role(const ReadOptions& options);

/// Returns what went wrong, if anything. Offsets that go with a job's state are marked so.
std::optional<std::string> commit_offsets(Client& client, const Offsets& offsets, bool go_with_state);

/// Where a new job starts in each partition. Throws `FatalError`.
Offsets find_start(const ReadOptions& options, bool keeps_state);

}  // namespace millrace::kafka

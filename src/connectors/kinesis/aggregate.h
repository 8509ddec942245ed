#pragma once

#include <string_view>
#include <vector>

#include "connectors/kinesis/stream_api.h"

namespace millrace::kinesis {

/// A record within a KPL aggregate. A key that it lacks is empty.
struct InnerRecord {
  std::string_view data{};
  std::string_view partition_key{};
  std::string_view explicit_hash_key{};
};

/// Judges by the start of a record's base64, where an aggregate has its magic number.
inline bool may_be_aggregate(std::string_view text) { return text.starts_with("84maw"); }

/// Views of `data`. Empty if it is not a whole and valid aggregate, and so is to be delivered as it is.
std::vector<InnerRecord> unpack_aggregate(std::string_view data);

bool belongs_in(const InnerRecord& record, const Shard& shard);

}  // namespace millrace::kinesis

#pragma once

#include <cstddef>
#include <span>
#include <string>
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

/// Whether readers would try to unpack this data, if it were a record's.
bool has_aggregate_magic(std::string_view data);

/// An aggregate is at most this much larger than its key, and each record adds at most this much to its own data.
inline constexpr std::size_t kMostAggregateFraming = 24;
inline constexpr std::size_t kMostInnerRecordFraming = 12;

/// Packs records that share a partition key. Put with that key, they all belong in whichever shard it lands in.
std::string pack_aggregate(std::string_view partition_key, std::span<const std::string_view> records);

/// Views of `data`. Empty if it is not a whole and valid aggregate, and so is to be delivered as it is.
std::vector<InnerRecord> unpack_aggregate(std::string_view data);

bool belongs_in(const InnerRecord& record, const Shard& shard);

}  // namespace millrace::kinesis

#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "connectors/kinesis/page.h"
#include "connectors/kinesis/stream_api.h"

namespace millrace::kinesis {

struct RecordsReply {
  Page page{};                   ///< Its `end` is after the last record, even one that was dropped; or else unset.
  std::size_t billed_bytes = 0;  ///< What counts against the shard's limit.
  std::size_t count = 0;         ///< Before aggregates were unpacked.
  std::string first_sequence_number{};
  std::string continuation{};   ///< The next iterator, or the number to renew from. It is empty at the shard's end.
  bool names_children = false;  ///< Kinesis does so at the shard's end, but not every stand-in does.
  std::optional<Duration> behind{};
};

/// Reads a reply to GetRecords or an event of SubscribeToShard, which is in `page.bytes`. Drops aggregates that have
/// records for another shard than `only_for`, if that is given. A record with no arrival time gets `now`. Throws
/// `aws::Error`. Thread-safe.
RecordsReply parse_records(Page page, Timestamp now, const Shard* only_for);

}  // namespace millrace::kinesis

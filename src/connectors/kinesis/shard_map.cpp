#include "connectors/kinesis/shard_map.h"

#include <absl/strings/numbers.h>

#include <algorithm>

#include "base/substrings.h"
#include "millrace/base/hash.h"

namespace millrace::kinesis {
namespace {

/// A shard that ended with no known time says nothing, and passes on what its parents said.
std::optional<Timestamp> event_time_of(const ShardMap::Entry& entry) {
  const Timestamp own = entry.stored.event_time_reached();
  if (own == kMinTimestamp && entry.stored.position.has_ended()) return entry.parents_event_time;
  return std::max(own, entry.parents_event_time.value_or(kMinTimestamp));
}

}  // namespace

std::map<std::string, ShardMap::Entry> shard_map_entries(const Listing& listing, const LeaseRows& rows,
                                                         const std::set<std::string>& long_finished) {
  std::map<std::string, ShardMap::Entry> entries;
  for (const auto& [id, shard] : listing.shards) {
    entries[id] = {.shard = shard};
    if (long_finished.contains(id)) entries[id] = {.shard = shard, .has_row = true, .stored = {Position::end()}};
  }
  for (const auto& [id, row] : rows) {
    if (!entries.contains(id) && row.progress.position.has_ended()) continue;
    ShardMap::Entry& entry = entries.try_emplace(id, ShardMap::Entry{.shard = row.shard}).first->second;
    entry.has_row = true;
    entry.stored = row.progress;
  }
  for (auto& [id, entry] : entries) {
    if (!absl::SimpleAtoi(detail::after_last(id, '-'), &entry.number)) entry.number = detail::hash_bytes(id);
    for (const std::string& name : entry.shard.parents) {
      const auto found = entries.find(name);
      if (found == entries.end()) continue;
      const ShardMap::Entry& parent = found->second;
      entry.parents_have_ended =
          entry.parents_have_ended && parent.parents_have_ended && parent.stored.position.has_ended();
      entry.ancestors_read_through =
          std::max({entry.ancestors_read_through, parent.ancestors_read_through, parent.stored.read_through});
      if (const std::optional<Timestamp> time = event_time_of(parent))
        entry.parents_event_time = std::min(entry.parents_event_time.value_or(kMaxTimestamp), *time);
    }
  }
  return entries;
}

}  // namespace millrace::kinesis

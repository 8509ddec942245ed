#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "connectors/kinesis/pace.h"
#include "connectors/kinesis/shard_map.h"
#include "millrace/kinesis/options.h"

namespace millrace::kinesis {

/// Reads one shard from a position on, a reply at a time, within Kinesis's limits. One thread at a time.
class ShardPoller {
 public:
  struct Result {
    std::optional<Page> page;
    SteadyClock::duration pause;  ///< The time to wait before the next poll.
  };

  ShardPoller(StreamApi& api, const StreamOptions& options, std::string shard, const Progress& from);

  /// Uses the memory of `spare`. Throws `FatalError` if it cannot go on, or not without loss.
  Result poll(const ShardMap& shard_map, Page spare, const Until& until);

  /// Its `plan` is to be called before each poll.
  Pace& pace() { return pace_; }

 private:
  Result read(const ShardMap& shard_map, const ShardMap::Entry& entry, Page spare, const Until& until);
  void watch_retention(const ShardMap& shard_map);
  void open(const ShardMap& shard_map, const Until& until);
  std::optional<Timestamp> end_of_silence() const;
  bool is_at_end(const RecordsReply& reply, const Shard& shard, bool has_new_records);
  std::optional<Result> repair(const aws::Error& error, const ShardMap& shard_map, const Until& until);
  void fall_back();
  void skip_what_was_read(Page& page);
  void report_loss(const ShardMap& shard_map);

  /// Where the next iterator is asked for. If the service does not take one place, the next is tried.
  enum class Opening : std::uint8_t { kAfterSilence, kAtPosition, kAtHorizon };

  StreamApi& api_;
  const StreamOptions& options_;
  std::string shard_;
  Pace pace_;
  Position position_;
  Timestamp last_arrival_;
  Timestamp read_through_;  // It means the same as in `Progress`. It is certain, so it may decide where to go on from.
  // An estimate of where the iterator is, to compare with the retention period. It is the earliest time if it is not
  // known, as with another program's position.
  Timestamp scanned_through_;
  std::string iterator_;
  const char* operation_ = "";
  int failures_ = 0;
  Opening opening_ = Opening::kAfterSilence;
  bool is_skipping_ = false;         // The iterator may be before the position.
  bool must_find_position_ = false;  // Unless its record is still there, later ones may have expired too.
  bool has_moved_ = false;           // The iterator has given new records.
  bool has_seemed_to_end_ = false;   // The shard is closed, and an iterator has run out without naming its children.
  bool has_warned_ = false;
};

}  // namespace millrace::kinesis

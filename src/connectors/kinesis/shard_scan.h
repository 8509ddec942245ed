#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "connectors/kinesis/records_parser.h"
#include "connectors/kinesis/shard_client.h"
#include "millrace/kinesis/options.h"

namespace millrace::kinesis {

/// A place from which Kinesis is asked to read, in the protocol's terms.
struct StartingPosition {
  const char* type = "TRIM_HORIZON";
  std::optional<Timestamp> time{};
  std::string sequence_number{};
};

/// Follows one shard from a position on, whether its records are polled or pushed. It chooses where to open the shard,
/// leaves out what was read before, and notices the shard's end and records that have expired. One thread at a time.
///
/// Each reply has a *continuation*, from which the next goes on: an iterator, or fan-out's continuation sequence
/// number. That is never stored. Without one, the shard is opened again at the position.
class ShardScan {
 public:
  ShardScan(StreamApi& api, const StreamOptions& options, std::string shard, const Progress& from);

  const std::string& shard() const { return shard_; }
  const std::string& continuation() const { return continuation_; }
  void drop_continuation() { continuation_.clear(); }

  /// Returns the outcome of a fetch if the shard cannot be read now. Otherwise the other calls may be given this map.
  std::optional<Fetched> wait_if_unreadable(const ShardMap& shard_map) const;

  /// Drops the continuation if records may expire ahead of it unnoticed.
  void watch_retention(const ShardMap& shard_map);

  /// Whether the scan is at records that are older than the retention period, or may be.
  bool is_past_retention(const ShardMap& shard_map) const { return scanned_through_ < shard_map.horizon(); }

  /// Chooses where to open the shard. Throws `FatalError` if records may have been lost.
  StartingPosition choose_start(const ShardMap& shard_map);

  /// Kinesis has taken that start. A subscription gets its continuation only with its first event.
  void note_opened(std::string continuation);

  /// Kinesis has not taken that start, so the next is an earlier one.
  void fall_back();

  /// The next replies may begin with records that have been read.
  void expect_repeats() { is_skipping_ = true; }

  /// Parses the reply in `page.bytes`, which Kinesis made no earlier than `now`. Throws `aws::Error`.
  RecordsReply parse(Page page, Timestamp now, const ShardMap& shard_map) const;

  /// Moves past a reply, and returns its new records. Throws `FatalError` if records may have been lost.
  Page advance(RecordsReply reply, Timestamp now, const ShardMap& shard_map);

  /// Deals with an error that is about the shard or the place in it, and returns nothing for any other. `failures`
  /// counts those in a row, and `least_pause` is the least time between two requests.
  std::optional<Fetched> repair(const aws::Error& error, int failures, Duration least_pause, const ShardMap& shard_map,
                                const Until& until);

 private:
  std::optional<Timestamp> end_of_silence() const;
  bool is_at_end(const RecordsReply& reply, const Shard& shard, bool has_new_records);
  void skip_what_was_read(Page& page);
  void report_loss(const ShardMap& shard_map);

  /// Where the shard is opened next. If the service does not take one place, the next is tried.
  enum class Opening : std::uint8_t { kAfterSilence, kAtPosition, kAtHorizon };

  StreamApi& api_;
  const StreamOptions& options_;
  std::string shard_;
  Position position_;
  Timestamp last_arrival_;
  Timestamp read_through_;  // It means the same as in `Progress`. It is certain, so it may decide where to go on from.
  // An estimate of where the continuation is, to compare with the retention period. It is the earliest time if it is
  // not known, as with another program's position.
  Timestamp scanned_through_;
  std::string continuation_;
  Opening opening_ = Opening::kAfterSilence;
  bool is_skipping_ = false;         // The continuation may be before the position.
  bool must_find_position_ = false;  // Unless its record is still there, later ones may have expired too.
  bool has_moved_ = false;           // New records have come since the shard was opened.
  bool has_seemed_to_end_ = false;   // The shard is closed, and an iterator has run out without naming its children.
  bool has_warned_ = false;
};

}  // namespace millrace::kinesis

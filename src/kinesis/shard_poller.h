#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "kinesis/records_parser.h"
#include "kinesis/roster.h"
#include "millrace/kinesis/options.h"

namespace millrace::kinesis {

/// Reads one shard from a position on, a reply at a time, within Kinesis's limits. One thread at a time.
class ShardPoller {
 public:
  struct Result {
    std::optional<Page> page;
    SteadyClock::duration pause;  ///< Before the next poll.
  };

  ShardPoller(StreamApi& api, const StreamOptions& options, std::string shard, const Progress& from);

  /// Uses the memory of `spare`. Throws `FatalError` if it cannot go on, or not without loss.
  Result poll(const Roster& roster, Page spare, const Until& until);

  /// A guess at the size of the next reply.
  std::size_t expected_bytes() const { return expected_bytes_; }

 private:
  Result read(const Roster& roster, const Roster::Entry& entry, Page spare, const Until& until);
  void open(const Roster& roster, const Until& until);
  std::optional<Result> repair(const aws::Error& error, const Roster& roster, const Until& until);
  void skip_what_was_read(Page& page);
  void report_loss(const Roster& roster);
  SteadyClock::duration pace(const RecordsReply& reply, SteadyClock::duration spent);

  StreamApi& api_;
  const StreamOptions& options_;
  std::string shard_;
  Position position_;
  Timestamp scanned_through_;  // The earliest time if it is not known, as with another program's position.
  std::string iterator_;
  const char* operation_ = "";
  int failures_ = 0;
  std::size_t limit_;
  std::size_t expected_bytes_;
  bool starts_at_horizon_ = false;   // The service did not take the position, so records before it are skipped here.
  bool is_skipping_ = false;         // The iterator may be before the position.
  bool must_find_position_ = false;  // Unless its record is still there, later ones may have expired too.
  bool has_warned_ = false;
};

}  // namespace millrace::kinesis

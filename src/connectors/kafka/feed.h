#pragma once

#include <cstdint>
#include <string>

#include "connectors/kafka/client.h"
#include "millrace/base/signal.h"

namespace millrace::kafka {

/// What tells the last record that was read from another that has since been given its offset. Checkpoints hold it.
struct RecordMark {
  std::int64_t offset = -1;  ///< It is negative if no record is known.
  std::int32_t leader_epoch = -1;
  std::int64_t timestamp = -1;

  friend bool operator==(const RecordMark&, const RecordMark&) = default;
};

/// What tells the log that an offset is in from one that has taken its place. Checkpoints hold it.
struct LogMark {
  RecordMark last{};
  std::string topic_id{};           ///< It is empty if it is not known.
  bool is_in_former_topic = false;  ///< The topic was replaced, and the offset counts only if its record is here too.

  friend bool operator==(const LogMark&, const LogMark&) = default;
};

/// What has been fetched of one partition, for its one reader.
///
/// A log that loses its newest records, as after an unclean election, gives their offsets to new ones. So a feed starts
/// one record early, and goes on only if that is still the record that was read last.
class Feed {
 public:
  struct Place {
    /// The next record's offset. It moves past transactions' markers too.
    std::int64_t offset = RD_KAFKA_OFFSET_BEGINNING;
    LogMark log{};

    friend bool operator==(const Place&, const Place&) = default;
  };

  Feed(Client& client, Partition partition, Place place, Signal readable);
  Feed(const Feed&) = delete;
  Feed& operator=(const Feed&) = delete;
  ~Feed();

  /// Returns false if there is none yet. Throws `FatalError`.
  bool next(Record& record, bool accepts_loss);

  const Place& place() const { return place_; }

  /// Whether the broker stamped the record that `next` gave.
  bool is_log_append_time() const { return is_log_append_time_; }

  /// Whether it is reading on from its place, and not checking or seeking that.
  bool is_reading() const { return phase_ == Phase::kReading; }

 private:
  enum class Phase : std::uint8_t {
    kChecking,  ///< The next message should be the record that was read last.
    kReading,
    kSeeking,     ///< The log was truncated, and records that were read before are being passed over.
    kDiagnosing,  ///< The place is not in the log, and the brokers have yet to tell why.
  };

  void start();
  void fetch_from(std::int64_t offset);
  void unassign();
  void start_at_beginning();
  bool check(const rd_kafka_message_t& message);
  bool seek(const rd_kafka_message_t& message);
  bool seek_further_back();
  void take_error(const rd_kafka_message_t& message);
  void take_end(std::int64_t end);
  void diagnose(bool accepts_loss);
  void go_on_after_deletion(std::int64_t beginning, bool accepts_loss);
  void go_on_after_truncation(std::int64_t beginning, std::int64_t end, bool accepts_loss);
  std::string name() const;

  Client& client_;
  Partition partition_;
  Place place_;
  Signal readable_;
  Queue queue_;
  Phase phase_ = Phase::kReading;
  bool is_assigned_ = false;
  bool is_log_append_time_ = false;
  bool has_diverged_ = false;  // A record was found that should not be where it is.
  SteadyClock::time_point diagnose_at_{};

  // While seeking, it fetches from further and further back, until it meets a record that was read before.
  std::int64_t log_beginning_ = 0;
  std::int64_t sought_from_ = 0;
  bool has_met_old_record_ = false;
};

}  // namespace millrace::kafka

#pragma once

#include <exception>
#include <map>
#include <memory>
#include <optional>
#include <thread>

#include "connectors/kafka/feed.h"
#include "millrace/base/mutex.h"
#include "millrace/io/partitioned_source.h"

namespace millrace::kafka {

/// Does one process's share of reading. A thread of its own refreshes the topics' metadata and commits offsets.
/// Thread-safe.
class Consumer {
 public:
  struct Topic {
    std::string id{};
    bool is_log_append_time = false;  ///< The broker stamps its records.
  };

  struct Metadata {
    /// Producers cannot write during an outage, so old metadata is no evidence that a partition is quiet.
    bool is_recent() const;

    std::map<std::string, Topic> topics{};  ///< It is empty until the brokers have answered once.
    std::vector<Partition> partitions{};
    Offsets ends{};  ///< They include records of open transactions.
    Timestamp time = kMinTimestamp;
    SteadyClock::time_point began_at{};
    Timestamp broker_time = kMinTimestamp;  ///< The brokers' clocks had reached this before the ends were found.
  };

  /// If other processes read too, this one may get no record by which to tell the time, and so fetches one.
  /// The queues of all partitions together hold about `buffer_bytes`, unless the user's settings say otherwise.
  Consumer(ReadOptions options, bool keeps_state, bool is_sole_process, std::size_t buffer_bytes);
  Consumer(const Consumer&) = delete;
  Consumer& operator=(const Consumer&) = delete;
  ~Consumer();

  /// Throws what stopped the consumer.
  std::shared_ptr<const Metadata> metadata();

  /// It starts afresh unless it is at that place.
  Feed& feed(const Partition& partition, const Feed::Place& place, std::size_t reader);

  Signal signal_for(std::size_t reader) { return signals_.of(reader); }
  PartitionedSource& parts() { return parts_; }

  /// Tells of a time that the brokers' clocks are known to have reached, such as that of a record which they stamped.
  void note_broker_time(const std::string& topic, Timestamp time);

  void commit(const Offsets& offsets);

  Timestamp time_of(const Record& record) const { return options_.time_of ? options_.time_of(record) : record.time; }

 private:
  void run(const std::stop_token& stop);
  void refresh_metadata();
  void fit_queues_to(std::size_t partitions);
  void ask_how_records_are_stamped();
  void sample_time(const Metadata& metadata);
  void write_commits();

  const ReadOptions options_;
  const bool keeps_state_;
  const bool is_sole_process_;
  const std::size_t buffer_bytes_;

  // The consumer's thread may replace this once, before it publishes the first metadata. No reader uses it until then.
  std::unique_ptr<Client> client_;
  bool has_fitted_queues_ = false;

  PartitionedSource parts_;
  ReaderSignals signals_;
  SteadyClock::time_point ask_again_at_{};  // Only the consumer's thread uses this.

  detail::Mutex mutex_;
  std::exception_ptr failure_ MILLRACE_GUARDED_BY(mutex_);
  std::shared_ptr<const Metadata> metadata_ MILLRACE_GUARDED_BY(mutex_) = std::make_shared<const Metadata>();
  Offsets uncommitted_ MILLRACE_GUARDED_BY(mutex_);
  std::map<std::string, bool> is_log_append_time_ MILLRACE_GUARDED_BY(mutex_);
  // The brokers' time when our steady clock read zero, or earlier. Our own time of day might be ahead of theirs.
  Timestamp broker_epoch_ MILLRACE_GUARDED_BY(mutex_) = kMinTimestamp;

  detail::Mutex feeds_mutex_;
  std::map<Partition, std::optional<Feed>> feeds_ MILLRACE_GUARDED_BY(feeds_mutex_);
  std::jthread thread_;
};

}  // namespace millrace::kafka

#pragma once

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "connectors/kinesis/fetcher.h"
#include "connectors/kinesis/ownership.h"
#include "connectors/kinesis/pace.h"
#include "connectors/kinesis/shard_map.h"
#include "millrace/base/mutex.h"
#include "millrace/io/partitioned_source.h"

namespace millrace::kinesis {

struct ConsumerSettings {
  StreamOptions options;
  StreamAddress address;
  aws::Endpoint dynamodb;
  std::optional<aws::Endpoint> dynamodb_of_spark{};  ///< Where Spark would have left the table, if that is elsewhere.
  std::string temp_location{};
  bool is_sole_process = true;  ///< Otherwise the job's other processes write to the table too.
  Duration max_out_of_order{};
  std::function<void()> on_standby = [] {};
};

/// How old an answer from Kinesis may be while all is well.
inline Duration longest_silence(const StreamOptions& options) {
  return 2 * std::max(options.poll_interval, Pace(options).least_pause()) + Duration(3'000);
}

/// How old the latest word that a shard is quiet may be while all is well. An event vouches only for the time of the
/// event before it.
inline Duration longest_silence_of_shard(const StreamOptions& options) {
  return longest_silence(options) + (options.enhanced_fan_out ? 2 * kQuietEventInterval : Duration(0));
}

/// Positions whose records' results are safe.
struct Commit {
  std::map<std::string, Progress> shards{};
  std::string job{};  ///< If it has state that goes with them.
  Timestamp batch_end = kMinTimestamp;
};

/// Does one process's share of reading a stream. It does all the waiting, on threads of its own: one keeps the table,
/// one lists the shards, and the fetcher's read them. Thread-safe.
class Consumer {
 public:
  Consumer(ConsumerSettings settings, std::string owner);
  Consumer(const Consumer&) = delete;
  Consumer& operator=(const Consumer&) = delete;

  /// Writes what has been committed, and lets the leases go.
  ~Consumer();

  /// Returns null until the job holds the leases. Throws what stopped the consumer.
  std::shared_ptr<const ShardMap> shard_map();

  /// Waits for the leases, and returns null only if `stop` comes first.
  std::shared_ptr<const ShardMap> await_shard_map(const std::stop_token& stop);

  /// Returns once no one else can have taken over. After `ending`, it waits only a little for that.
  void confirm(const std::stop_token& ending);

  void commit(Commit commit);

  /// Sets every shard back to where the application began in it, and returns once the shard map shows that. It must
  /// come before any commit.
  void rewind_table(const std::stop_token& stop);

  /// The signal is notified when there is news for that reader.
  Signal signal_for(std::size_t reader) { return signals_.of(reader); }

  PartitionedSource& parts() { return parts_; }

  /// Whether Kinesis has answered lately. Producers cannot write during an outage, so that is no silence.
  bool is_in_touch();

  Fetcher& fetcher() { return *fetcher_; }  // NOLINT(bugprone-unchecked-optional-access): set at the start.
  const std::string& owner() const { return owner_; }

 private:
  void keep_table(const std::stop_token& stop);
  void look_for_table_of_spark(const StreamSummary& stream, const Until& until);
  std::set<std::string> find_shards_before_start(const Listing& listing, const Until& until);
  void list_shards(const std::stop_token& stop);
  void write_commits(const Until& until);
  void publish_shard_map();
  void guarded(void (Consumer::*work)(const std::stop_token&), const std::stop_token& stop);

  /// Whether the leases were renewed so lately that no one else can have taken over.
  bool holds_leases() const;

  /// The caller must not hold the mutex, since a signal takes the scheduler's lock.
  void wake_everyone();

  const ConsumerSettings settings_;
  const std::string owner_;
  const SteadyClock::time_point started_at_ = SteadyClock::now();
  StreamApi api_;
  LeaseTable table_;
  Ownership ownership_;
  PartitionedSource parts_;
  ReaderSignals signals_;
  std::set<std::string> closed_before_start_;  // Only the thread that keeps the table uses this.

  detail::Mutex mutex_;
  std::condition_variable_any changed_;
  std::exception_ptr failure_ MILLRACE_GUARDED_BY(mutex_);
  StreamSummary stream_ MILLRACE_GUARDED_BY(mutex_){};  // It is set once the job holds the leases.
  std::shared_ptr<const Listing> listing_ MILLRACE_GUARDED_BY(mutex_);
  std::shared_ptr<const ShardMap> shard_map_ MILLRACE_GUARDED_BY(mutex_);
  Commit unwritten_ MILLRACE_GUARDED_BY(mutex_);
  bool has_unwritten_ MILLRACE_GUARDED_BY(mutex_) = false;
  bool should_rewind_ MILLRACE_GUARDED_BY(mutex_) = false;
  bool has_unwritten_end_ MILLRACE_GUARDED_BY(mutex_) = false;
  SteadyClock::time_point listed_at_ MILLRACE_GUARDED_BY(mutex_){};

  std::optional<Fetcher> fetcher_;
  std::jthread lister_;
  std::jthread keeper_;
};

}  // namespace millrace::kinesis

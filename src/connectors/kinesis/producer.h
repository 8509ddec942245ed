#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/kinesis/stream_api.h"
#include "millrace/base/mutex.h"
#include "millrace/kinesis/options.h"

namespace millrace::kinesis {

/// Puts records for all of a process's workers, since a key's records may pass from one worker to another. PutRecords
/// keeps no order, so only one Kinesis record of a key is ever on its way. That may be an aggregate of many.
///
/// An aggregate never mixes keys. So it needs no map of the shards, and no reshard can send it to a shard in which some
/// of its records do not belong. Thread-safe.
class Producer {
 public:
  /// What one worker has added that Kinesis has not yet accepted.
  struct Backlog {
    std::size_t records = 0;
    std::size_t bytes = 0;
  };

  /// All workers' backlogs together may hold `most_bytes`.
  Producer(const StreamAddress& address, const WriteOptions& options, std::size_t most_bytes)
      : api_(address, options.credentials), most_bytes_(most_bytes), wants_aggregates_(options.aggregate_records) {}

  /// Returns what `is_full` then would. Throws `std::invalid_argument` for a record that Kinesis would refuse.
  bool add(const std::string& key, std::string data, const std::shared_ptr<Backlog>& backlog);
  /// Returns whether the worker with this backlog must put some records before it adds more.
  bool is_full(const Backlog& backlog);

  bool is_empty(const Backlog& backlog);

  /// Makes one call, with anyone's records, unless it is too soon after a failure. Returns how long to wait before the
  /// next. Throws `FatalError`.
  SteadyClock::duration put_some();

 private:
  struct Waiting {
    std::string data;
    std::shared_ptr<Backlog> backlog;
  };
  using Queues = std::map<std::string, std::deque<Waiting>>;

  /// One entry of a call, which carries the first `count` records of a queue.
  struct Entry {
    Queues::iterator queue;
    std::size_t count;
  };
  using Batch = std::vector<Entry>;

  bool exceeds_limits(const Backlog& backlog) const MILLRACE_REQUIRES(mutex_);
  void require_room_for(const std::string& key, std::size_t size);
  void check_use_of_keys();
  std::vector<std::string_view> next_records(const Queues::value_type& queue) const MILLRACE_REQUIRES(mutex_);
  Batch take_batch(aws::Json& records, std::size_t& largest_record);
  void record_results(const Batch& batch, const std::vector<bool>& accepted);
  void put(const aws::Json& request, const Batch& batch, std::vector<bool>& accepted);
  void await_stream(const aws::Error& error);
  void hold_off(SteadyClock::duration time);

  StreamApi api_;
  const std::size_t most_bytes_;
  const bool wants_aggregates_;
  RetryWarnings warnings_;

  detail::Mutex mutex_;
  Queues queues_ MILLRACE_GUARDED_BY(mutex_);
  std::size_t queued_bytes_ MILLRACE_GUARDED_BY(mutex_) = 0;
  std::deque<Queues::iterator> ready_ MILLRACE_GUARDED_BY(mutex_);  // The queues whose first record is not on its way.
  SteadyClock::time_point not_before_ MILLRACE_GUARDED_BY(mutex_){};
  int failures_ MILLRACE_GUARDED_BY(mutex_) = 0;          // Calls in a row of which no record was accepted.
  int partial_failures_ MILLRACE_GUARDED_BY(mutex_) = 0;  // Calls in a row of which some were not.
  std::optional<SteadyClock::time_point> missing_since_ MILLRACE_GUARDED_BY(mutex_);
  std::size_t size_known_to_fit_ MILLRACE_GUARDED_BY(mutex_) = 0;
  std::optional<bool> keys_choose_shards_ MILLRACE_GUARDED_BY(mutex_);  // It is empty until the stream has said.
  SteadyClock::time_point check_keys_at_ MILLRACE_GUARDED_BY(mutex_){};
};

}  // namespace millrace::kinesis

#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "connectors/kinesis/page_store.h"
#include "connectors/kinesis/shard_poller.h"
#include "millrace/base/mutex.h"
#include "millrace/base/signal.h"

namespace millrace::kinesis {

/// Polls, on a few threads, the shards that readers ask for, and keeps the pages until they are taken. It is only a
/// cache: a reader that is somewhere else than it left off starts its shard afresh. Thread-safe.
class Fetcher {
 public:
  using LatestShardMap = std::function<std::shared_ptr<const ShardMap>()>;

  Fetcher(StreamApi& api, const StreamOptions& options, std::string temp_location, LatestShardMap shard_map);
  Fetcher(const Fetcher&) = delete;
  Fetcher& operator=(const Fetcher&) = delete;
  ~Fetcher();

  /// The page that follows `from`, if it has come; `readable` is notified when one does. Throws what stopped the
  /// polling.
  std::unique_ptr<PageStore::Stored> take(const std::string& shard, const Progress& from, const Signal& readable);

  /// Takes back a page that was read only as far as `reached`.
  void put_back(const std::string& shard, std::unique_ptr<PageStore::Stored> rest, Position reached);

  /// Stops polling the shards that nobody has read lately, since some runners move readers to other processes.
  void forget_feeds_unread_for(SteadyClock::duration time);

 private:
  struct Feed {
    ShardPoller poller;  ///< Only the thread that took the feed out of the schedule uses it.
    Signal readable;
    Position reader_is_at;
    std::deque<std::unique_ptr<PageStore::Stored>> pages{};
    SteadyClock::time_point visited_at{};
  };

  /// One call of GetRecords, for which room has been set aside.
  struct Request {
    std::shared_ptr<Feed> feed{};  ///< It is null if the fetcher is stopping.
    std::size_t expected_bytes = 0;
  };

  void run(const std::stop_token& stop);
  SteadyClock::time_point next_due() const MILLRACE_REQUIRES(mutex_);
  std::size_t share_of_buffer() const MILLRACE_REQUIRES(mutex_);
  void wake_leader_if_late() MILLRACE_REQUIRES(mutex_);
  Request await_due_request(const std::stop_token& stop);
  void poll(const Request& request, const std::stop_token& stop);

  StreamApi& api_;
  const StreamOptions& options_;
  LatestShardMap shard_map_;
  PageStore store_;

  detail::Mutex mutex_;
  std::condition_variable_any changed_;
  std::condition_variable_any lead_is_free_;

  // One idle thread watches the schedule, so that a change wakes only that one.
  bool has_leader_ MILLRACE_GUARDED_BY(mutex_) = false;
  SteadyClock::time_point leader_wakes_at_ MILLRACE_GUARDED_BY(mutex_){};
  std::map<std::string, std::shared_ptr<Feed>> feeds_ MILLRACE_GUARDED_BY(mutex_);
  std::multimap<SteadyClock::time_point, std::weak_ptr<Feed>> schedule_ MILLRACE_GUARDED_BY(mutex_);
  std::size_t requests_ MILLRACE_GUARDED_BY(mutex_) = 0;  // The number of requests that are on their way.
  std::size_t bytes_coming_ MILLRACE_GUARDED_BY(mutex_) = 0;
  std::size_t record_bytes_ MILLRACE_GUARDED_BY(mutex_) = 0;  // The size of a record in the last shard that was polled.
  std::exception_ptr failure_ MILLRACE_GUARDED_BY(mutex_);
  std::vector<std::jthread> threads_ MILLRACE_GUARDED_BY(mutex_);
};

}  // namespace millrace::kinesis

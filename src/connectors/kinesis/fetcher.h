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
#include "connectors/kinesis/shard_client.h"
#include "millrace/base/mutex.h"
#include "millrace/base/signal.h"

namespace millrace::kinesis {

class FanOut;

/// Fetches, on a few threads, from the shards that readers ask for, and keeps the pages until they are taken. It is
/// only a cache: a reader that is somewhere else than it left off starts its shard afresh. Thread-safe.
class Fetcher {
 public:
  using LatestShardMap = std::function<std::shared_ptr<const ShardMap>()>;

  /// `holds_leases` says whether it is certain that no other job has taken over.
  Fetcher(StreamApi& api, const StreamOptions& options, std::string temp_location, LatestShardMap shard_map,
          std::function<bool()> holds_leases);
  Fetcher(const Fetcher&) = delete;
  Fetcher& operator=(const Fetcher&) = delete;
  ~Fetcher();

  /// The page that follows `from`, if it has come; `readable` is notified when one does. Throws what stopped the
  /// fetching.
  std::unique_ptr<PageStore::Stored> take(const std::string& shard, const Progress& from, const Signal& readable);

  /// Takes back a page that was read only as far as `reached`.
  void put_back(const std::string& shard, std::unique_ptr<PageStore::Stored> rest, Position reached);

  /// Stops fetching from the shards that nobody has read lately, since some runners move readers to other processes.
  void forget_feeds_unread_for(SteadyClock::duration time);

 private:
  struct Feed {
    std::unique_ptr<ShardClient> client{};  ///< Only the thread that took the feed out of the schedule uses it.
    Signal readable{};
    Position reader_is_at{};
    std::deque<std::unique_ptr<PageStore::Stored>> pages{};
    SteadyClock::time_point visited_at{};

    /// While the feed awaits something, it is not in the schedule, and `due` is the earliest that it may come back for.
    Fetched::Awaits awaits = Fetched::Awaits::kNothing;
    SteadyClock::time_point due{};
    bool has_news = false;  ///< News has come since its last fetch began.
  };

  /// One call of GetRecords or one event, for which room has been set aside.
  struct Request {
    std::shared_ptr<Feed> feed{};  ///< It is null if the fetcher is stopping.
    std::size_t expected_bytes = 0;
  };

  std::shared_ptr<Feed> make_feed(const std::string& shard, const Progress& from, const Signal& readable);
  void note_news(const std::weak_ptr<Feed>& of);
  void schedule(const std::shared_ptr<Feed>& feed) MILLRACE_REQUIRES(mutex_);
  void run(const std::stop_token& stop);
  SteadyClock::time_point next_due() const MILLRACE_REQUIRES(mutex_);
  std::size_t share_of_buffer() const MILLRACE_REQUIRES(mutex_);
  void wake_leader_if_late() MILLRACE_REQUIRES(mutex_);
  Request await_due_request(const std::stop_token& stop);
  void fetch(const Request& request, const std::stop_token& stop);

  StreamApi& api_;
  const StreamOptions& options_;
  LatestShardMap shard_map_;
  PageStore store_;
  std::unique_ptr<FanOut> fan_out_;  // It is null if the shards are polled.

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

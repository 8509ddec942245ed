#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "connectors/kinesis/page_store.h"
#include "connectors/kinesis/shard_poller.h"
#include "millrace/base/signal.h"

namespace millrace::kinesis {

/// Polls, on a few threads, the shards that readers ask for, and keeps the pages until they are taken. It is only a
/// cache: a reader that is somewhere else than it left off starts its shard afresh. Thread-safe.
class Fetcher {
 public:
  using LatestRoster = std::function<std::shared_ptr<const Roster>()>;

  Fetcher(StreamApi& api, const StreamOptions& options, std::string temp_location, LatestRoster roster);
  Fetcher(const Fetcher&) = delete;
  Fetcher& operator=(const Fetcher&) = delete;
  ~Fetcher();

  /// The page that follows `from`, if it has come; `readable` is notified when one does. Throws what stopped the
  /// polling.
  std::unique_ptr<PageStore::Stored> take(const std::string& shard, const Progress& from, const Signal& readable);

  /// For a page that was taken, and read only as far as `reached`.
  void put_back(const std::string& shard, std::unique_ptr<PageStore::Stored> rest, Position reached);

  /// For runners that move readers to other processes.
  void forget_feeds_unread_for(SteadyClock::duration time);

 private:
  struct Feed {
    ShardPoller poller;  ///< For the thread that took the feed out of the schedule.
    Signal readable;
    Position reader_is_at;
    std::deque<std::unique_ptr<PageStore::Stored>> pages{};
    SteadyClock::time_point visited_at{};
  };

  void run(const std::stop_token& stop);
  SteadyClock::time_point next_due() const;
  std::size_t share_of_buffer() const;
  void wake_leader_if_late();
  std::shared_ptr<Feed> await_due_feed(std::unique_lock<std::mutex>& lock, const std::stop_token& stop);
  void poll(const std::shared_ptr<Feed>& feed, std::unique_lock<std::mutex>& lock, const std::stop_token& stop);

  StreamApi& api_;
  const StreamOptions& options_;
  LatestRoster roster_;
  PageStore store_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::condition_variable_any lead_is_free_;
  bool has_leader_ = false;  // One idle thread watches the schedule, so that a change wakes only that one.
  SteadyClock::time_point leader_wakes_at_{};
  std::map<std::string, std::shared_ptr<Feed>> feeds_;
  std::multimap<SteadyClock::time_point, std::weak_ptr<Feed>> schedule_;
  std::size_t requests_ = 0;  // Those that are on their way.
  std::size_t bytes_coming_ = 0;
  std::size_t record_bytes_ = 0;  // As the last shard to be polled found it.
  std::exception_ptr failure_;
  std::vector<std::jthread> threads_;
};

}  // namespace millrace::kinesis

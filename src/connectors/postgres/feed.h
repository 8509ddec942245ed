#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <thread>

#include "millrace/base/mutex.h"
#include "millrace/base/retry.h"
#include "millrace/base/signal.h"
#include "millrace/postgres/blocks.h"
#include "millrace/sdk/restriction.h"

namespace millrace::postgres {

/// How far a stream of changes has come. Checkpoints hold it.
struct Bookmark {
  // These three identify what is read: the cluster, the table, and the table's entry in the publication.
  std::uint64_t system_id = 0;
  std::uint32_t table_oid = 0;
  std::uint32_t membership_oid = 0;

  std::uint64_t lsn = 0;  ///< Every transaction that committed before this has been taken.

  // So many changes have been taken of the transaction whose commit is at this position.
  std::uint64_t partial_commit_lsn = 0;
  std::uint64_t partial_changes = 0;

  Timestamp time = kMinTimestamp;  ///< The watermark. It never goes back, though the times of commits may.
};

/// A thread that talks to the server, and a bounded queue of what it has fetched. A source's step only takes from the
/// queue, so a slow or silent server delays no checkpoint and no stop. Destroying the feed interrupts the thread.
class Feed {
 public:
  struct Item {
    RowBlock block{};     ///< It has no records if the item only moves the bookmark.
    Bookmark bookmark{};  ///< It applies once the block has been taken. A plain read has no use for it.
  };

  Feed(Signal news, std::function<void(Feed&)> fetch);

  /// A fetching thread waits for room before it pushes. This throws `Interrupted` once the feed is being destroyed.
  bool wait_for_room(std::chrono::milliseconds patience);
  void push(Item item);

  /// Returns nothing if no item is ready. After the last one, it throws whatever ended the fetching.
  std::optional<Item> pop();

  /// Whether the fetching has succeeded, and every item has been taken.
  bool has_ended();

 private:
  Signal news_;
  detail::Mutex mutex_;
  std::condition_variable_any taken_;
  std::deque<Item> items_ MILLRACE_GUARDED_BY(mutex_);
  std::size_t bytes_ MILLRACE_GUARDED_BY(mutex_) = 0;
  bool has_succeeded_ MILLRACE_GUARDED_BY(mutex_) = false;
  std::exception_ptr failure_ MILLRACE_GUARDED_BY(mutex_);
  std::jthread thread_;  ///< It is last, so that it ends before the rest is destroyed.
};

/// Keeps a source's present feed from one call of its step to the next, on whichever worker. Thread-safe.
class FeedSlot {
 public:
  /// Returns null if there is none.
  std::shared_ptr<Feed> get();
  std::shared_ptr<Feed> start(std::function<void(Feed&)> fetch);
  void clear();

  const Signal& news() const { return news_; }

  /// Has the step called again once the feed has more.
  Continuation await_news() const { return Continuation::resume_after(std::chrono::seconds(1)).or_when(news_); }

  /// Drops the feed that failed, tells the log, and has the step called again after a pause.
  Continuation try_again_after(const ServiceUnavailable& error);

 private:
  Signal news_;
  RetryWarnings warnings_;
  detail::Mutex mutex_;
  std::shared_ptr<Feed> feed_ MILLRACE_GUARDED_BY(mutex_);
};

}  // namespace millrace::postgres

#include "connectors/kinesis/fetcher.h"

#include <algorithm>
#include <utility>

namespace millrace::kinesis {
namespace {

// Replies that are bound for the disk pass through memory too. They may take this much of it, or the memory buffer.
constexpr std::uint64_t kMostBytesComing = std::size_t{24} << 20U;

}  // namespace

Fetcher::Fetcher(StreamApi& api, const StreamOptions& options, std::string temp_location, LatestRoster roster)
    : api_(api), options_(options), roster_(std::move(roster)), store_(options, std::move(temp_location)) {}

Fetcher::~Fetcher() {
  // All at once, since each may take a second to leave a request.
  for (std::jthread& thread : threads_) thread.request_stop();
}

std::unique_ptr<PageStore::Stored> Fetcher::take(const std::string& shard, const Progress& from,
                                                 const Signal& readable) {
  std::unique_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  std::shared_ptr<Feed>& feed = feeds_[shard];
  if (!feed || feed->reader_is_at != from.position) {
    feed = std::make_shared<Feed>(Feed{{api_, options_, shard, from}, readable, from.position});
    schedule_.emplace(SteadyClock::now(), feed);
    if (threads_.size() < std::min(options_.fetch_threads, feeds_.size()))
      threads_.emplace_back([this](const std::stop_token& stop) { run(stop); });
    wake_leader_if_late();
  }
  feed->visited_at = SteadyClock::now();
  if (feed->pages.empty()) {
    // The pages that this reader took have been freed by now.
    wake_leader_if_late();
    return nullptr;
  }
  std::unique_ptr<PageStore::Stored> stored = std::move(feed->pages.front());
  feed->pages.pop_front();
  feed->reader_is_at = stored->end();
  if (stored->end().has_ended()) feeds_.erase(shard);

  return stored;
}

void Fetcher::put_back(const std::string& shard, std::unique_ptr<PageStore::Stored> rest, Position reached) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Feed>& feed = feeds_[shard];
  // A feed that is not in the schedule polls nothing, as befits one whose last page this is.
  if (!feed && rest->end().has_ended()) feed = std::make_shared<Feed>(Feed{{api_, options_, shard, {}}, {}, {}});
  if (!feed) return void(feeds_.erase(shard));
  feed->pages.push_front(std::move(rest));
  feed->reader_is_at = std::move(reached);
  feed->visited_at = SteadyClock::now();
}

void Fetcher::forget_feeds_unread_for(SteadyClock::duration time) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(
      feeds_, [long_ago = SteadyClock::now() - time](const auto& each) { return each.second->visited_at < long_ago; });
  wake_leader_if_late();
}

void Fetcher::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  try {
    while (const std::shared_ptr<Feed> feed = await_due_feed(lock, stop)) poll(feed, lock, stop);
  } catch (...) {
    if (!lock) lock.lock();
    if (!failure_) failure_ = std::current_exception();
    for (const auto& [shard, feed] : feeds_) feed->readable.notify();
  }
}

SteadyClock::time_point Fetcher::next_due() const {
  const bool has_room = bytes_coming_ < std::max<std::uint64_t>(kMostBytesComing, options_.memory_buffer.bytes) &&
                        store_.has_room(bytes_coming_);
  return schedule_.empty() || !has_room || failure_ ? SteadyClock::time_point::max() : schedule_.begin()->first;
}

/// The buffer is divided among the requests that are on their way, and those that are due and have a thread.
std::size_t Fetcher::share_of_buffer() const {
  std::size_t requests = requests_;
  const SteadyClock::time_point now = SteadyClock::now();
  for (const auto& [due, feed] : schedule_) {
    if (due > now || requests >= options_.fetch_threads) break;
    ++requests;
  }
  return options_.memory_buffer.bytes / requests;
}

void Fetcher::wake_leader_if_late() {
  if (has_leader_ && next_due() < leader_wakes_at_) changed_.notify_all();
}

std::shared_ptr<Fetcher::Feed> Fetcher::await_due_feed(std::unique_lock<std::mutex>& lock,
                                                       const std::stop_token& stop) {
  if (!lead_is_free_.wait(lock, stop, [this] { return !has_leader_; })) return nullptr;
  has_leader_ = true;
  std::shared_ptr<Feed> feed;
  while (!feed && !stop.stop_requested()) {
    if (const SteadyClock::time_point due = next_due(), now = SteadyClock::now(); due > now) {
      leader_wakes_at_ = due;
      changed_.wait_until(lock, stop, std::min(due, now + std::chrono::seconds(1)), [&] { return next_due() < due; });
    } else {
      feed = schedule_.extract(schedule_.begin()).mapped().lock();
    }
  }
  has_leader_ = false;
  lead_is_free_.notify_one();
  return feed;
}

void Fetcher::poll(const std::shared_ptr<Feed>& feed, std::unique_lock<std::mutex>& lock, const std::stop_token& stop) {
  ++requests_;
  const std::size_t expected = feed->poller.pace().plan(share_of_buffer(), record_bytes_);
  bytes_coming_ += expected;

  lock.unlock();
  auto [page, pause] = feed->poller.poll(*roster_(), store_.spare(expected), {stop});
  const bool has_ended = page && page->end.has_ended();
  std::unique_ptr<PageStore::Stored> stored;
  if (page) stored = std::make_unique<PageStore::Stored>(store_, *std::move(page));
  lock.lock();

  --requests_;
  bytes_coming_ -= expected;
  if (stored && (stored->has_records() || record_bytes_ == 0)) record_bytes_ = feed->poller.pace().record_bytes();

  if (!has_ended) schedule_.emplace(SteadyClock::now() + pause, feed);
  wake_leader_if_late();
  if (!stored) return;
  // A page with no records says nothing that the next does not, so an idle shard piles none up.
  if (!feed->pages.empty() && !feed->pages.back()->has_records()) feed->pages.pop_back();
  feed->pages.push_back(std::move(stored));
  feed->readable.notify();
}

}  // namespace millrace::kinesis

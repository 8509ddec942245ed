#include "connectors/kinesis/fetcher.h"

#include <algorithm>
#include <utility>

#include "connectors/kinesis/shard_poller.h"
#include "connectors/kinesis/shard_subscriber.h"

namespace millrace::kinesis {

Fetcher::Fetcher(StreamApi& api, const StreamOptions& options, std::string temp_location, LatestShardMap shard_map,
                 std::function<bool()> holds_leases)
    : api_(api), options_(options), shard_map_(std::move(shard_map)), store_(options, std::move(temp_location)) {
  if (options.enhanced_fan_out) fan_out_ = std::make_unique<FanOut>(api, options, std::move(holds_leases));
}

Fetcher::~Fetcher() {
  // All are told to stop before any is joined, since each may take a second to leave a request.
  for (std::jthread& thread : threads_) thread.request_stop();
  // Its thread would go on bringing news to feeds that are being destroyed.
  if (fan_out_) fan_out_->streams().stop();
}

std::shared_ptr<Fetcher::Feed> Fetcher::make_feed(const std::string& shard, const Progress& from,
                                                  const Signal& readable) {
  auto feed = std::make_shared<Feed>(Feed{.readable = readable, .reader_is_at = from.position});
  if (fan_out_) {
    const auto on_news = [this, weak = std::weak_ptr(feed)] { note_news(weak); };
    feed->client = std::make_unique<ShardSubscriber>(api_, *fan_out_, options_, shard, from, on_news);
  } else {
    feed->client = std::make_unique<ShardPoller>(api_, options_, shard, from);
  }
  return feed;
}

void Fetcher::note_news(const std::weak_ptr<Feed>& of) {
  const detail::Lock lock(mutex_);
  const std::shared_ptr<Feed> feed = of.lock();
  if (!feed) return;
  feed->has_news = true;
  if (feed->awaits == Fetched::Awaits::kNews) schedule(feed);
}

void Fetcher::schedule(const std::shared_ptr<Feed>& feed) {
  feed->awaits = Fetched::Awaits::kNothing;
  schedule_.emplace(std::max(feed->due, SteadyClock::now()), feed);
  wake_leader_if_late();
}

std::unique_ptr<PageStore::Stored> Fetcher::take(const std::string& shard, const Progress& from,
                                                 const Signal& readable) {
  detail::Lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  std::shared_ptr<Feed>& feed = feeds_[shard];
  if (!feed || feed->reader_is_at != from.position) {
    feed = make_feed(shard, from, readable);
    schedule(feed);
    if (threads_.size() < std::min(options_.fetch_threads, feeds_.size()))
      threads_.emplace_back([this](const std::stop_token& stop) { run(stop); });
  }
  if (feed->awaits == Fetched::Awaits::kReader) schedule(feed);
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
  const detail::Lock lock(mutex_);
  std::shared_ptr<Feed>& feed = feeds_[shard];
  // A feed that is not in the schedule fetches nothing, as befits one whose last page this is.
  if (!feed && rest->end().has_ended()) feed = std::make_shared<Feed>();
  if (!feed) {
    feeds_.erase(shard);
    return;
  }
  feed->pages.push_front(std::move(rest));
  feed->reader_is_at = std::move(reached);
  feed->visited_at = SteadyClock::now();
}

void Fetcher::forget_feeds_unread_for(SteadyClock::duration time) {
  const detail::Lock lock(mutex_);
  std::erase_if(
      feeds_, [long_ago = SteadyClock::now() - time](const auto& each) { return each.second->visited_at < long_ago; });
  wake_leader_if_late();
}

void Fetcher::run(const std::stop_token& stop) {
  try {
    while (true) {
      const Request request = await_due_request(stop);
      if (!request.feed) return;
      fetch(request, stop);
    }
  } catch (...) {
    const detail::Lock lock(mutex_);
    if (!failure_) failure_ = std::current_exception();
    for (const auto& [shard, feed] : feeds_) feed->readable.notify();
  }
}

SteadyClock::time_point Fetcher::next_due() const {
  // Replies that are bound for the disk pass through memory too.
  const bool has_room = bytes_coming_ <= memory_buffer_of(options_) / 2 * 3 && store_.has_room(bytes_coming_);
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
  return memory_buffer_of(options_) / requests;
}

void Fetcher::wake_leader_if_late() {
  if (has_leader_ && next_due() < leader_wakes_at_) changed_.notify_all();
}

Fetcher::Request Fetcher::await_due_request(const std::stop_token& stop) {
  detail::Lock lock(mutex_);
  if (!lead_is_free_.wait(lock.native(), stop, [this]() MILLRACE_REQUIRES(mutex_) { return !has_leader_; })) return {};
  has_leader_ = true;
  std::shared_ptr<Feed> feed;
  while (!feed && !stop.stop_requested()) {
    if (const SteadyClock::time_point due = next_due(), now = SteadyClock::now(); due > now) {
      leader_wakes_at_ = due;
      const auto is_due_sooner = [&]() MILLRACE_REQUIRES(mutex_) { return next_due() < due; };
      changed_.wait_until(lock.native(), stop, std::min(due, now + std::chrono::seconds(1)), is_due_sooner);
    } else {
      feed = schedule_.extract(schedule_.begin()).mapped().lock();
    }
  }
  has_leader_ = false;
  lead_is_free_.notify_one();
  if (!feed) return {};
  ++requests_;
  feed->has_news = false;
  const std::size_t expected = feed->client->plan(share_of_buffer(), record_bytes_);
  bytes_coming_ += expected;
  return {feed, expected};
}

void Fetcher::fetch(const Request& request, const std::stop_token& stop) {
  const auto& [feed, expected] = request;
  auto [page, pause, awaits] = feed->client->fetch(*shard_map_(), store_.spare(expected), {stop});
  const bool has_ended = page && page->end.has_ended();
  std::unique_ptr<PageStore::Stored> stored;
  if (page) stored = std::make_unique<PageStore::Stored>(store_, *std::move(page));

  const detail::Lock lock(mutex_);
  --requests_;
  bytes_coming_ -= expected;
  if (stored && (stored->has_records() || record_bytes_ == 0)) record_bytes_ = feed->client->record_bytes();

  if (!has_ended) {
    feed->due = SteadyClock::now() + pause;
    feed->awaits = awaits;
    if (awaits == Fetched::Awaits::kNothing || (awaits == Fetched::Awaits::kNews && feed->has_news)) schedule(feed);
  }
  wake_leader_if_late();
  if (awaits == Fetched::Awaits::kReader) feed->readable.notify();
  if (!stored) return;
  // A page with no records says nothing that the next does not, so an idle shard piles none up.
  if (!feed->pages.empty() && !feed->pages.back()->has_records()) feed->pages.pop_back();
  feed->pages.push_back(std::move(stored));
  feed->readable.notify();
}

}  // namespace millrace::kinesis

#include "connectors/postgres/feed.h"

#include <utility>

namespace millrace::postgres {
namespace {

constexpr std::size_t kFeedBytes = std::size_t{4} << 20U;

std::size_t bytes_of(const Feed::Item& item) {
  return sizeof(item) + item.block.columns.size() + item.block.records.size();
}

}  // namespace

Feed::Feed(Signal news, std::function<void(Feed&)> fetch)
    : news_(std::move(news)), thread_([this, fetch = std::move(fetch)](const std::stop_token& stop) {
        const InterruptScope scope(stop);
        try {
          fetch(*this);
          const detail::Lock lock(mutex_);
          has_succeeded_ = true;
        } catch (...) {
          const detail::Lock lock(mutex_);
          failure_ = std::current_exception();
        }
        news_.notify();
      }) {}

bool Feed::wait_for_room(std::chrono::milliseconds patience) {
  const std::stop_token stop = InterruptScope::token();
  if (stop.stop_requested()) throw Interrupted();
  detail::Lock lock(mutex_);
  return taken_.wait_for(lock.native(), stop, patience,
                         [this]() MILLRACE_REQUIRES(mutex_) { return bytes_ < kFeedBytes; });
}

void Feed::push(Item item) {
  detail::Lock lock(mutex_);
  const bool was_empty = items_.empty();
  bytes_ += bytes_of(item);
  items_.push_back(std::move(item));
  lock.unlock();
  if (was_empty) news_.notify();
}

std::optional<Feed::Item> Feed::pop() {
  const detail::Lock lock(mutex_);
  if (items_.empty() && failure_) std::rethrow_exception(failure_);
  if (items_.empty()) return std::nullopt;
  Item item = std::move(items_.front());
  items_.pop_front();
  bytes_ -= bytes_of(item);
  taken_.notify_all();
  return item;
}

bool Feed::has_ended() {
  const detail::Lock lock(mutex_);
  return has_succeeded_ && items_.empty();
}

std::shared_ptr<Feed> FeedSlot::get() {
  const detail::Lock lock(mutex_);
  return feed_;
}

std::shared_ptr<Feed> FeedSlot::start(std::function<void(Feed&)> fetch) {
  const detail::Lock lock(mutex_);
  feed_ = std::make_shared<Feed>(news_, std::move(fetch));
  return feed_;
}

void FeedSlot::clear() {
  const detail::Lock lock(mutex_);
  feed_.reset();
}

Continuation FeedSlot::try_again_after(const ServiceUnavailable& error) {
  clear();
  warnings_.warn(error.what());
  return Continuation::resume_after(std::chrono::seconds(1));
}

}  // namespace millrace::postgres

#include "connectors/http/event_loop.h"

#include <algorithm>
#include <array>
#include <new>
#include <span>
#include <utility>

namespace millrace::http::internal {

EventLoop::EventLoop(ClientOptions options) : options_(std::move(options)) {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (started != CURLE_OK) throw std::runtime_error(curl_easy_strerror(started));
  multi_.reset(curl_multi_init());
  if (!multi_) throw std::bad_alloc();
  curl_multi_setopt(multi_.get(), CURLMOPT_SOCKETFUNCTION, watch_socket);
  curl_multi_setopt(multi_.get(), CURLMOPT_SOCKETDATA, this);
  curl_multi_setopt(multi_.get(), CURLMOPT_TIMERFUNCTION, set_timer);
  curl_multi_setopt(multi_.get(), CURLMOPT_TIMERDATA, this);
  // libcurl applies this to each pool by itself.
  curl_multi_setopt(multi_.get(), CURLMOPT_MAXCONNECTS, static_cast<long>(ConnectionPool::kConnections));
  ::epoll_event event{.events = EPOLLIN, .data = {.fd = wakeup_}};
  if (::epoll_ctl(epoll_, EPOLL_CTL_ADD, wakeup_, &event) != 0) detail::throw_errno("start", "an HTTP client");
}

std::uint64_t EventLoop::submit(Call call) {
  detail::Lock lock(mutex_);
  const std::uint64_t id = ++last_call_id_;
  call.id = id;
  const bool is_first = inbox_.calls.empty();
  inbox_.calls.push_back(std::move(call));
  lock.unlock();
  if (is_first) wake();
  return id;
}

void EventLoop::cancel(std::uint64_t call_id) {
  const detail::Lock lock(mutex_);
  inbox_.cancelled.push_back(call_id);
  wake();
}

void EventLoop::stop() {
  const detail::Lock lock(mutex_);
  should_stop_ = true;
  wake();
}

void EventLoop::wake() const { ::eventfd_write(wakeup_, 1); }

void EventLoop::run() {
  while (!is_stopping_) {
    start_waiting_calls();
    await_sockets();
    finish_transfers();
  }
  constexpr std::string_view kCause = "the client was destroyed first; keep a copy of it for as long as it has calls";
  for (Transfer& transfer : transfers_) {
    if (transfer.is_busy()) abandon(transfer, kCause);
  }
  for (const Call& call : std::exchange(waiting_, {})) call.fail(Fault::kService, kCause);
}

void EventLoop::await_sockets() {
  int timeout = -1;
  if (timer_) {
    const Duration time_left = std::chrono::ceil<Duration>(*timer_ - SteadyClock::now());
    timeout = static_cast<int>(std::clamp(time_left, Duration(0), Duration(60'000)).count());
  }
  // A small batch lets answers be handed on, and new calls start, while many sockets are ready.
  std::array<::epoll_event, 64> events{};
  const int count = ::epoll_wait(epoll_, events.data(), static_cast<int>(events.size()), timeout);
  int running = 0;
  bool is_woken = false;
  for (const ::epoll_event& event : std::span(events).first(static_cast<std::size_t>(std::max(count, 0)))) {
    if (event.data.fd == wakeup_) {
      is_woken = true;
      continue;
    }
    int ready = 0;
    if ((event.events & (EPOLLIN | EPOLLHUP)) != 0) ready |= CURL_CSELECT_IN;
    if ((event.events & EPOLLOUT) != 0) ready |= CURL_CSELECT_OUT;
    if ((event.events & EPOLLERR) != 0) ready |= CURL_CSELECT_ERR;
    curl_multi_socket_action(multi_.get(), event.data.fd, ready, &running);
  }
  if (timer_ && *timer_ <= SteadyClock::now()) {
    timer_.reset();
    curl_multi_socket_action(multi_.get(), CURL_SOCKET_TIMEOUT, 0, &running);
  }
  if (is_woken) read_inbox();
}

void EventLoop::read_inbox() {
  // The signal is cleared first, so that one which comes after the inbox is taken is kept.
  ::eventfd_t signals = 0;
  ::eventfd_read(wakeup_, &signals);
  detail::Lock lock(mutex_);
  Inbox inbox = std::exchange(inbox_, {});
  is_stopping_ = should_stop_;
  lock.unlock();

  for (Call& call : inbox.calls) waiting_.push_back(std::move(call));
  for (const std::uint64_t id : inbox.cancelled) {
    std::erase_if(waiting_, [id](const Call& call) { return call.id == id; });
    for (Transfer& transfer : transfers_) {
      if (transfer.is_making(id)) abandon(transfer, "it was cancelled");
    }
  }
}

void EventLoop::finish_transfers() {
  int left = 0;
  while (const CURLMsg* message = curl_multi_info_read(multi_.get(), &left)) {
    Transfer& transfer = Transfer::of(message->easy_handle);
    const CURLcode result = message->data.result;  // Removing the handle frees the message.
    curl_multi_remove_handle(multi_.get(), transfer.get());
    idle_.push_back(&transfer);
    transfer.finish(result);
  }
}

/// Calls wait only while every transfer is busy with an earlier one, whose time runs out first. So none waits here for
/// long past its deadline.
void EventLoop::start_waiting_calls() {
  while (!waiting_.empty() && (!idle_.empty() || add_transfers())) {
    Call call = std::move(waiting_.front());
    waiting_.pop_front();
    if (call.deadline <= SteadyClock::now()) {
      call.fail(Fault::kService, "timed out before it was sent; make fewer calls at once, or raise `ulimit -Hn`");
      continue;
    }
    Transfer& transfer = *idle_.back();
    idle_.pop_back();
    try {
      transfer.begin(std::move(call));
      const CURLMcode added = curl_multi_add_handle(multi_.get(), transfer.get());
      if (added != CURLM_OK) throw std::runtime_error(curl_multi_strerror(added));
    } catch (const std::exception& error) {
      abandon(transfer, error.what());
    }
  }
}

bool EventLoop::add_transfers() {
  std::unique_ptr<ConnectionPool> created = ConnectionPool::create(pools_.empty());
  if (!created) return false;
  const ConnectionPool& pool = *pools_.emplace_back(std::move(created));
  for (std::size_t count = 0; count < ConnectionPool::kTransfers; ++count)
    idle_.push_back(&transfers_.emplace_back(options_, pool));
  return true;
}

void EventLoop::abandon(Transfer& transfer, std::string_view cause) {
  curl_multi_remove_handle(multi_.get(), transfer.get());
  idle_.push_back(&transfer);
  transfer.abandon(cause);
}

/// An error returned from here would end all transfers. One whose socket cannot be watched times out instead.
int EventLoop::watch_socket(CURL*, curl_socket_t socket, int what, void* self, void* is_watched) {
  const EventLoop& loop = *static_cast<EventLoop*>(self);
  if (what == CURL_POLL_REMOVE) {
    ::epoll_ctl(loop.epoll_, EPOLL_CTL_DEL, socket, nullptr);
    return 0;
  }
  ::epoll_event event{.events = 0, .data = {.fd = socket}};
  if ((what & CURL_POLL_IN) != 0) event.events |= EPOLLIN;
  if ((what & CURL_POLL_OUT) != 0) event.events |= EPOLLOUT;
  ::epoll_ctl(loop.epoll_, is_watched == nullptr ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, socket, &event);
  if (is_watched == nullptr) curl_multi_assign(loop.multi_.get(), socket, self);
  return 0;
}

int EventLoop::set_timer(CURLM*, long milliseconds, void* self) {
  std::optional<SteadyClock::time_point>& timer = static_cast<EventLoop*>(self)->timer_;
  timer.reset();
  if (milliseconds >= 0) timer = SteadyClock::now() + Duration(milliseconds);
  return 0;
}

}  // namespace millrace::http::internal

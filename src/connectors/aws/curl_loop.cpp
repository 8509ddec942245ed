#include "connectors/aws/curl_loop.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <new>
#include <span>

namespace millrace::aws {

CurlLoop::CurlLoop()
    : epoll_(::epoll_create1(EPOLL_CLOEXEC)),
      epoll_owner_(epoll_, "create", "an epoll instance"),
      wake_event_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      wake_event_owner_(wake_event_, "create", "an eventfd") {
  if (!multi_) throw std::bad_alloc();
  if (watch(wake_event_, CURL_POLL_IN) != 0) detail::throw_errno("watch", "an eventfd");
  const curl_socket_callback on_socket = [](CURL*, curl_socket_t socket, int wanted, void* self, void*) {
    return static_cast<CurlLoop*>(self)->watch(socket, wanted);
  };
  const curl_multi_timer_callback on_timer = [](CURLM*, long milliseconds, void* self) {
    static_cast<CurlLoop*>(self)->timer_at_ =
        milliseconds < 0 ? SteadyClock::time_point::max() : SteadyClock::now() + Duration(milliseconds);
    return 0;
  };
  curl_multi_setopt(multi(), CURLMOPT_SOCKETFUNCTION, on_socket);
  curl_multi_setopt(multi(), CURLMOPT_SOCKETDATA, this);
  curl_multi_setopt(multi(), CURLMOPT_TIMERFUNCTION, on_timer);
  curl_multi_setopt(multi(), CURLMOPT_TIMERDATA, this);
}

/// Returns what libcurl expects of a socket callback, for which -1 aborts the transfers.
int CurlLoop::watch(curl_socket_t socket, int wanted) {
  if (wanted == CURL_POLL_REMOVE) {
    if (::epoll_ctl(epoll_, EPOLL_CTL_DEL, socket, nullptr) == 0) --watched_;
    return 0;
  }
  epoll_event event{};
  event.data.fd = socket;
  if (wanted == CURL_POLL_IN || wanted == CURL_POLL_INOUT) event.events |= EPOLLIN;
  if (wanted == CURL_POLL_OUT || wanted == CURL_POLL_INOUT) event.events |= EPOLLOUT;
  if (::epoll_ctl(epoll_, EPOLL_CTL_MOD, socket, &event) == 0) return 0;
  if (::epoll_ctl(epoll_, EPOLL_CTL_ADD, socket, &event) != 0) return -1;
  ++watched_;
  return 0;
}

void CurlLoop::run_round(Duration most) {
  const SteadyClock::time_point now = SteadyClock::now();
  const auto wait = std::chrono::ceil<Duration>(std::clamp(timer_at_, now, now + most) - now);
  ready_.resize(watched_);
  const int count = ::epoll_wait(epoll_, ready_.data(), static_cast<int>(watched_), static_cast<int>(wait.count()));

  int running = 0;
  for (const epoll_event& event : std::span(ready_).first(static_cast<std::size_t>(std::max(count, 0)))) {
    if (event.data.fd == wake_event_) {
      eventfd_t wakes = 0;
      ::eventfd_read(wake_event_, &wakes);
    } else {
      // Given no flags, libcurl finds out by itself what the socket is ready for.
      curl_multi_socket_action(multi(), event.data.fd, 0, &running);
    }
  }
  if (SteadyClock::now() >= timer_at_) {
    timer_at_ = SteadyClock::time_point::max();
    curl_multi_socket_action(multi(), CURL_SOCKET_TIMEOUT, 0, &running);
  }
}

void CurlLoop::wake() const { ::eventfd_write(wake_event_, 1); }

}  // namespace millrace::aws

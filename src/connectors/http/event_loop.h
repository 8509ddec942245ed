#pragma once

#include <curl/curl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "base/descriptor.h"
#include "connectors/http/transfer.h"
#include "millrace/base/mutex.h"

namespace millrace::http::internal {

/// Drives all of a client's transfers from the one thread that calls `run`. libcurl says which sockets it waits for,
/// and epoll says which are ready, so a turn of the loop costs nothing for a call that is only waiting. No lock is held
/// while a handler runs or is destroyed, so either may start a call, or destroy the client.
class EventLoop {
 public:
  explicit EventLoop(ClientOptions options);

  /// Returns once `stop` has been called, and every call has been answered.
  void run();

  // Any thread may call these three.

  /// Returns a number by which the call can be cancelled.
  std::uint64_t submit(Call call);
  void cancel(std::uint64_t call_id);
  void stop();

 private:
  /// What other threads have asked for since the loop last looked.
  struct Inbox {
    std::vector<Call> calls;
    std::vector<std::uint64_t> cancelled;
  };

  void wake() const;
  void await_sockets();
  void read_inbox();
  void finish_transfers();
  void start_waiting_calls();
  bool add_transfers();
  void abandon(Transfer& transfer, std::string_view cause);

  static int watch_socket(CURL*, curl_socket_t socket, int what, void* self, void* is_watched);
  static int set_timer(CURLM*, long milliseconds, void* self);

  const ClientOptions options_;
  const int epoll_ = ::epoll_create1(EPOLL_CLOEXEC);
  const detail::Descriptor epoll_owner_{epoll_, "start", "an HTTP client"};
  const int wakeup_ = ::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  const detail::Descriptor wakeup_owner_{wakeup_, "start", "an HTTP client"};

  detail::Mutex mutex_;
  Inbox inbox_ MILLRACE_GUARDED_BY(mutex_);
  std::uint64_t last_call_id_ MILLRACE_GUARDED_BY(mutex_) = 0;
  bool should_stop_ MILLRACE_GUARDED_BY(mutex_) = false;

  // The rest belongs to the loop's thread. Transfers are destroyed first, since they use the pools and the multi
  // handle.
  bool is_stopping_ = false;
  std::optional<SteadyClock::time_point> timer_;
  std::deque<Call> waiting_;
  std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi_{nullptr, curl_multi_cleanup};
  std::vector<std::unique_ptr<ConnectionPool>> pools_;
  std::deque<Transfer> transfers_;
  std::vector<Transfer*> idle_;  ///< The last to finish is the first to be used, since its connection is still open.
};

}  // namespace millrace::http::internal

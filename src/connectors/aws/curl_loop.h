#pragma once

#include <curl/curl.h>
#include <sys/epoll.h>

#include <cstddef>
#include <memory>
#include <vector>

#include "base/descriptor.h"
#include "millrace/base/retry.h"

namespace millrace::aws {

/// Drives libcurl's transfers by epoll, so that the cost of a round follows the sockets that are ready.
/// `curl_multi_perform` would make system calls for every transfer whenever any had news. Only one thread at a time may
/// use it, except to call `wake`.
class CurlLoop {
 public:
  /// Throws `std::system_error`.
  CurlLoop();
  CurlLoop(const CurlLoop&) = delete;
  CurlLoop& operator=(const CurlLoop&) = delete;

  CURLM* multi() const { return multi_.get(); }

  /// Waits for a socket, libcurl's timer or `wake`, but no longer than `most`. Then it serves every ready socket.
  void run_round(Duration most);

  /// Ends the wait of the present round or the next.
  void wake() const;

 private:
  int watch(curl_socket_t socket, int wanted);

  int epoll_;
  detail::Descriptor epoll_owner_;
  int wake_event_;
  detail::Descriptor wake_event_owner_;
  std::size_t watched_ = 0;
  std::vector<epoll_event> ready_;
  SteadyClock::time_point timer_at_ = SteadyClock::time_point::max();

  // It comes last, since libcurl still calls back while it closes its sockets.
  std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi_{curl_multi_init(), curl_multi_cleanup};
};

}  // namespace millrace::aws

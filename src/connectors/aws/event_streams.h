#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "connectors/aws/curl_loop.h"
#include "connectors/aws/event_transfer.h"
#include "connectors/aws/sdk.h"
#include "millrace/base/mutex.h"

namespace millrace::aws {

/// Receives any number of event streams over HTTP/2, on one thread. The SDK's client would block a thread for each.
///
/// Each stream has a connection of its own. A paused stream then leaves its bytes to TCP's flow control, whereas
/// libcurl keeps up to 10 MiB in memory for one that shares its connection. Thread-safe, and it outlives its inboxes.
class EventStreams {
 public:
  /// Throws `FatalError` if libcurl lacks HTTP/2.
  explicit EventStreams(EventStreamSettings settings);

  /// Sends a signed request. The stream is closed once the caller drops the inbox. `on_news` is called on this object's
  /// thread, with no lock held. Throws `FatalError` if the process may not open enough files.
  std::shared_ptr<EventInbox> open(const Request& request, std::function<void()> on_news);

  /// Closes all streams. No `on_news` is called once this has returned.
  void stop() { thread_ = {}; }

 private:
  using Transfers = std::vector<std::unique_ptr<EventTransfer>>;

  void run(const std::stop_token& stop);
  void start_new(Transfers& transfers);
  void resume_paused(const Transfers& transfers);
  void finish_done();

  const std::shared_ptr<const void> sdk_ = hold_sdk();
  const EventStreamSettings settings_;
  detail::TrustStore trusted_;
  CurlLoop loop_;
  EventBudget budget_;
  std::atomic<std::size_t> connections_ = 0;

  detail::Mutex mutex_;
  Transfers new_transfers_ MILLRACE_GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace millrace::aws

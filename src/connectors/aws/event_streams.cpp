#include "connectors/aws/event_streams.h"

#include <absl/strings/match.h>
#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <utility>

#include "connectors/aws/tls.h"
#include "millrace/base/error.h"

namespace millrace::aws {

EventStreams::EventStreams(EventStreamSettings settings)
    : settings_(std::move(settings)), budget_(settings_.most_bytes, [this] { loop_.wake(); }) {
  if ((curl_version_info(CURLVERSION_NOW)->features & CURL_VERSION_HTTP2) == 0)
    throw FatalError("this program's libcurl was built without HTTP/2, which AWS's event streams need");
  if (absl::StartsWithIgnoreCase(settings_.endpoint.url, "https:")) trusted_ = trusted_by_aws();
  curl_multi_setopt(loop_.multi(), CURLMOPT_PIPELINING, static_cast<long>(CURLPIPE_NOTHING));
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

std::shared_ptr<EventInbox> EventStreams::open(const Request& request, std::function<void()> on_news) {
  // Otherwise some other part of the job would be the one to fail, for no reason that it could name.
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0 && connections_ >= files.rlim_cur / 4 * 3) {
    throw FatalError(
        fmt::format("{} connections to {} are open, one for each event stream, and the process may have only {} open "
                    "files in all. Raise that limit, as with ulimit -n",
                    connections_.load(), settings_.endpoint.url, files.rlim_cur));
  }
  auto inbox = std::make_shared<EventInbox>();
  auto transfer = std::make_unique<EventTransfer>(settings_, trusted_, request, budget_, inbox, std::move(on_news));
  ++connections_;
  const detail::Lock lock(mutex_);
  new_transfers_.push_back(std::move(transfer));
  loop_.wake();
  return inbox;
}

void EventStreams::run(const std::stop_token& stop) {
  // The transfers' time limits, and inboxes that were dropped, are looked at this often.
  constexpr Duration kTick{100};
  const std::stop_callback wake(stop, [this] { loop_.wake(); });
  Transfers transfers;
  while (!stop.stop_requested()) {
    start_new(transfers);
    resume_paused(transfers);
    const SteadyClock::time_point listened_at = SteadyClock::now();
    loop_.run_round(kTick);
    finish_done();
    for (const auto& transfer : transfers) transfer->review(listened_at);
    connections_ -= std::erase_if(transfers, [](const auto& transfer) { return transfer->is_over(); });
  }
}

void EventStreams::start_new(Transfers& transfers) {
  detail::Lock lock(mutex_);
  Transfers added = std::exchange(new_transfers_, {});
  lock.unlock();
  for (std::unique_ptr<EventTransfer>& transfer : added) {
    transfer->start(loop_.multi());
    transfers.push_back(std::move(transfer));
  }
}

/// The stream that has waited longest goes first, so that a busy one cannot keep the others out.
void EventStreams::resume_paused(const Transfers& transfers) {
  if (!budget_.has_room()) return;
  std::vector<EventTransfer*> paused;
  for (const auto& transfer : transfers) {
    if (transfer->paused_at()) paused.push_back(transfer.get());
  }
  std::ranges::sort(paused, {}, &EventTransfer::paused_at);
  for (EventTransfer* transfer : paused) {
    if (!budget_.has_room()) return;
    transfer->resume();
  }
}

void EventStreams::finish_done() {
  int remaining = 0;
  while (const CURLMsg* message = curl_multi_info_read(loop_.multi(), &remaining)) {
    if (message->msg != CURLMSG_DONE) continue;
    void* transfer = nullptr;
    curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
    static_cast<EventTransfer*>(transfer)->finish(message->data.result);
  }
}

}  // namespace millrace::aws

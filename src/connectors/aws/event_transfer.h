#pragma once

#include <curl/curl.h>

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/trust_store.h"
#include "connectors/aws/event_inbox.h"
#include "connectors/aws/transport.h"

namespace millrace::aws {

struct EventStreamSettings {
  Endpoint endpoint;
  std::size_t most_bytes;    ///< The memory for all streams' events. One more event of any size may come on top.
  Duration longest_silence;  ///< A stream that sends nothing for this long has failed.
  Duration longest_life;     ///< A stream is ended at this age, as if the service had ended it.
};

/// One request whose reply is an event stream, as a handle of libcurl's. It puts the events in an inbox, and pauses
/// before an event for which the budget has no room. Only one thread at a time may use it.
///
/// Events carry no time, and may have waited in the network or in a socket for long. So each gets a time before which
/// it was not sent. That is at first when the request was served. Whenever the stream has been listened to and found
/// quiet, nothing is waiting any more, and the time moves on to when the last event came.
class EventTransfer {
 public:
  /// `request` must be signed. `on_news` is called when the inbox has more.
  EventTransfer(const EventStreamSettings& settings, const detail::TrustStore& trusted, const Request& request,
                EventBudget& budget, std::weak_ptr<EventInbox> inbox, std::function<void()> on_news);
  EventTransfer(const EventTransfer&) = delete;
  EventTransfer& operator=(const EventTransfer&) = delete;
  ~EventTransfer();

  void start(CURLM* multi);

  /// Takes note that libcurl is done with the transfer.
  void finish(CURLcode result);

  const std::optional<SteadyClock::time_point>& paused_at() const { return paused_at_; }

  /// Reserves the memory for the event that is arriving, and goes on.
  void resume();

  /// Applies the time limits and reports news. libcurl must have read whatever had come by `listened_at`.
  void review(SteadyClock::time_point listened_at);

  /// Whether it has ended, or nobody has its inbox any more.
  bool is_over() const { return has_ended_ || inbox_.expired(); }

 private:
  void set_options(const detail::TrustStore& trusted, const Request& request);
  std::size_t receive(std::string_view bytes);
  void note_start_of_reply();
  void deliver(EventInbox::Item item);
  void end(std::string failure);
  int status() const;

  const EventStreamSettings& settings_;
  EventBudget& budget_;
  std::weak_ptr<EventInbox> inbox_;
  std::function<void()> on_news_;

  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  std::array<char, CURL_ERROR_SIZE> curl_message_{};
  std::unique_ptr<CURL, void (*)(CURL*)> handle_{curl_easy_init(), curl_easy_cleanup};
  CURLM* multi_ = nullptr;

  EventDecoder decoder_;
  EventBudget::Reservation memory_;  // It is for the event that is arriving, once that has been let in.
  std::string error_body_;
  bool has_turn_ = false;  // It has been resumed, and may take its next bytes whatever the budget says.
  bool has_news_ = false;
  bool has_ended_ = false;

  SteadyClock::time_point started_at_ = SteadyClock::now();
  SteadyClock::time_point heard_at_ = started_at_;
  std::optional<SteadyClock::time_point> paused_at_;
  std::optional<SteadyClock::time_point> replied_at_;
  Timestamp reply_date_{};  // The service's clock read at least this at `replied_at_`.
  Timestamp sent_after_{};
};

}  // namespace millrace::aws

#include "connectors/aws/event_transfer.h"

#include <absl/strings/match.h>
#include <fmt/format.h>

#include <algorithm>
#include <new>
#include <utility>

#include "connectors/aws/tls.h"

namespace millrace::aws {

EventTransfer::EventTransfer(const EventStreamSettings& settings, const detail::TrustStore& trusted,
                             const Request& request, EventBudget& budget, std::weak_ptr<EventInbox> inbox,
                             std::function<void()> on_news)
    : settings_(settings),
      budget_(budget),
      inbox_(std::move(inbox)),
      on_news_(std::move(on_news)),
      decoder_([this](EventMessage message) {
        // An event that came within one piece of the reply has no reservation yet.
        constexpr std::size_t kOverhead = 512;
        if (!memory_) memory_ = budget_.reserve(message.payload.size() + kOverhead);
        deliver(Event{std::move(message), sent_after_, std::move(memory_)});
      }) {
  if (!handle_) throw std::bad_alloc();
  set_options(trusted, request);
}

EventTransfer::~EventTransfer() {
  if (multi_ != nullptr) curl_multi_remove_handle(multi_, handle_.get());
}

void EventTransfer::set_options(const detail::TrustStore& trusted, const Request& request) {
  for (const auto& [name, value] : request.headers) {
    curl_slist* const longer = curl_slist_append(headers_.get(), fmt::format("{}: {}", name, value).c_str());
    if (longer == nullptr) throw std::bad_alloc();
    if (!headers_) headers_.reset(longer);
  }
  const curl_write_callback on_bytes = [](char* bytes, std::size_t, std::size_t count, void* self) {
    return static_cast<EventTransfer*>(self)->receive({bytes, count});
  };
  const Endpoint& endpoint = settings_.endpoint;
  const bool has_tls = absl::StartsWithIgnoreCase(endpoint.url, "https:");
  const long version = has_tls ? CURL_HTTP_VERSION_2TLS : CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE;

  CURL* const handle = handle_.get();
  curl_easy_setopt(handle, CURLOPT_URL, endpoint.url.c_str());
  curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, version);
  curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers_.get());
  curl_easy_setopt(handle, CURLOPT_COPYPOSTFIELDS, request.body.c_str());
  curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_bytes);
  curl_easy_setopt(handle, CURLOPT_WRITEDATA, this);
  curl_easy_setopt(handle, CURLOPT_PRIVATE, this);
  curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, curl_message_.data());
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  // A connection that went silent must not serve the next request.
  curl_easy_setopt(handle, CURLOPT_FORBID_REUSE, 1L);
  if (endpoint.is_loopback) curl_easy_setopt(handle, CURLOPT_PROXY, "");
  use_trust_store(handle, trusted);
}

void EventTransfer::start(CURLM* multi) {
  if (const CURLMcode result = curl_multi_add_handle(multi, handle_.get()); result != CURLM_OK) {
    end(curl_multi_strerror(result));
    return;
  }
  multi_ = multi;
}

int EventTransfer::status() const {
  long status = 0;
  curl_easy_getinfo(handle_.get(), CURLINFO_RESPONSE_CODE, &status);
  return static_cast<int>(status);
}

/// Returns what libcurl expects of a write callback, for which 0 aborts the transfer.
std::size_t EventTransfer::receive(std::string_view bytes) {
  heard_at_ = SteadyClock::now();
  if (!replied_at_) note_start_of_reply();
  if (status() != 200) {
    constexpr std::size_t kMostErrorBytes = 64 << 10U;
    if (error_body_.size() < kMostErrorBytes) error_body_ += bytes;
    return bytes.size();
  }
  const bool has_turn = std::exchange(has_turn_, false);
  if (!memory_ && !has_turn && !budget_.has_room()) {
    paused_at_ = heard_at_;
    return CURL_WRITEFUNC_PAUSE;
  }
  if (!memory_ && decoder_.unfinished_bytes() > 0) memory_ = budget_.reserve(decoder_.unfinished_bytes());
  return decoder_.feed(bytes) ? bytes.size() : 0;
}

void EventTransfer::note_start_of_reply() {
  curl_header* date = nullptr;
  const bool has_date = curl_easy_header(handle_.get(), "date", 0, CURLH_HEADER, -1, &date) == CURLHE_OK;
  replied_at_ = heard_at_;
  reply_date_ = parse_reply_date(has_date ? date->value : "");
  sent_after_ = reply_date_ - std::chrono::ceil<Duration>(heard_at_ - started_at_);
}

void EventTransfer::resume() {
  paused_at_.reset();
  heard_at_ = SteadyClock::now();
  has_turn_ = true;
  if (decoder_.unfinished_bytes() > 0) memory_ = budget_.reserve(decoder_.unfinished_bytes());
  if (const CURLcode result = curl_easy_pause(handle_.get(), CURLPAUSE_CONT); result != CURLE_OK) finish(result);
}

void EventTransfer::review(SteadyClock::time_point listened_at) {
  // Events that had been held up come closer together than this.
  constexpr Duration kQuiet{250};
  const SteadyClock::duration silence = paused_at_ ? SteadyClock::duration(0) : listened_at - heard_at_;
  if (silence >= kQuiet && replied_at_ && decoder_.unfinished_bytes() == 0)
    sent_after_ = reply_date_ + std::chrono::floor<Duration>(heard_at_ - *replied_at_);

  if (silence >= settings_.longest_silence) {
    end(fmt::format("nothing came for {} s", settings_.longest_silence.count() / 1000));
  } else if (listened_at - started_at_ >= settings_.longest_life) {
    end("");
  }
  if (std::exchange(has_news_, false)) on_news_();
}

void EventTransfer::finish(CURLcode result) {
  if (!decoder_.fault().empty()) {
    end("the event stream is garbled: " + decoder_.fault());
  } else if (result != CURLE_OK) {
    // This is the form of the SDK's messages.
    end(explain_no_reply(fmt::format("curlCode: {}, {}; Details: {}", static_cast<int>(result),
                                     curl_easy_strerror(result), curl_message_.data())));
  } else {
    end(decoder_.unfinished_bytes() > 0 ? "the reply ended within an event" : "");
  }
}

void EventTransfer::end(std::string failure) {
  deliver(EventStreamEnd{status(), std::move(error_body_), std::move(failure)});
  has_ended_ = true;
  paused_at_.reset();
}

void EventTransfer::deliver(EventInbox::Item item) {
  const std::shared_ptr<EventInbox> inbox = inbox_.lock();
  if (!inbox || has_ended_) return;
  inbox->put(std::move(item));
  has_news_ = true;
}

}  // namespace millrace::aws

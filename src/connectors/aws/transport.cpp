#include "connectors/aws/transport.h"

#include <aws/core/auth/signer/AWSAuthV4Signer.h>
#include <aws/core/client/ClientConfiguration.h>
#include <aws/core/http/HttpResponse.h>
#include <aws/core/http/standard/StandardHttpRequest.h>
#include <aws/core/utils/DateTime.h>
#include <fmt/format.h>

#include <sstream>
#include <streambuf>
#include <utility>

#include "connectors/aws/error.h"
#include "connectors/aws/identity.h"
#include "connectors/aws/interruptible_client.h"
#include "connectors/aws/sdk.h"
#include "connectors/aws/tls.h"
#include "millrace/base/clock.h"

namespace millrace::aws {
namespace {

class AppendingBuffer final : public std::streambuf {
 public:
  explicit AppendingBuffer(std::string& text) : text_(text) {}

 private:
  std::streamsize xsputn(const char* bytes, std::streamsize count) override {
    // Five times the longest reply that any service here may send.
    constexpr std::size_t kMostBytes = std::size_t{100} << 20U;
    if (text_.size() > kMostBytes) return 0;
    text_.append(bytes, static_cast<std::size_t>(count));
    return count;
  }

  pos_type seekoff(off_type, std::ios::seekdir, std::ios::openmode) override {
    return static_cast<off_type>(text_.size());
  }

  std::string& text_;
};

Aws::Client::ClientConfiguration configure(const Endpoint& endpoint) {
  Aws::Client::ClientConfiguration configuration({.shouldDisableIMDS = true});
  configure_connections(endpoint, configuration);
  return configuration;
}

}  // namespace

Timestamp parse_reply_date(const std::string& header) {
  if (header.empty()) return system_time();
  const Aws::Utils::DateTime date(header, Aws::Utils::DateFormat::RFC822);
  return date.WasParseSuccessful() ? Timestamp(Duration(date.Millis())) : system_time();
}

struct Transport::Parts {
  Parts(const std::string& service, const Endpoint& endpoint, const Credentials& credentials)
      : configuration(configure(endpoint)),
        identity(std::make_shared<Identity>(credentials, endpoint)),
        signer(identity, service.c_str(), configuration.region,
               Aws::Client::AWSAuthV4Signer::PayloadSigningPolicy::Always),
        client(std::make_unique<InterruptibleClient>(configuration)) {}

  std::shared_ptr<Aws::Http::HttpRequest> sign(const std::string& url, const Request& request,
                                               const Until& until) const {
    if (until.is_over()) throw Interrupted();
    identity->refresh(until);
    auto http = std::make_shared<Aws::Http::Standard::StandardHttpRequest>(url, Aws::Http::HttpMethod::HTTP_POST);
    for (const auto& [name, value] : request.headers) http->SetHeaderValue(name, value);
    http->SetUserAgent("millrace");
    http->SetContentLength(std::to_string(request.body.size()));
    http->AddContentBody(std::make_shared<std::stringstream>(request.body));
    if (!signer.SignRequest(*http)) throw Error(Error::Kind::kDenied, "", "the request cannot be signed");
    return http;
  }

  std::shared_ptr<const void> sdk = hold_sdk();
  Aws::Client::ClientConfiguration configuration;
  std::shared_ptr<Identity> identity;
  Aws::Client::AWSAuthV4Signer signer;
  std::unique_ptr<InterruptibleClient> client;
};

Transport::Transport(const std::string& service, Endpoint endpoint, const Credentials& credentials)
    : endpoint_(std::move(endpoint)), parts_(std::make_unique<Parts>(service, endpoint_, credentials)) {}

Transport::~Transport() = default;

void Transport::send(const Request& request, Reply& reply, const Until& until) const {
  const Duration signed_with = Timestamp(Duration(parts_->signer.GetSigningTimestamp().Millis())) - system_time();
  send_once(request, reply, until);
  if (reply.status != 400 && reply.status != 403) return;
  if (reply.body.find("ExpiredToken") != std::string::npos) parts_->identity->note_expiry();
  const Duration skew = reply.date - system_time();
  if (std::chrono::abs(skew - signed_with) < kLeastSkew) return;
  parts_->signer.SetClockSkew(skew);
  send_once(request, reply, until);
}

void Transport::send_once(const Request& request, Reply& reply, const Until& until) const {
  reply.body.clear();
  AppendingBuffer sink(reply.body);
  const std::shared_ptr<Aws::Http::HttpRequest> http = parts_->sign(endpoint_.url, request, until);
  http->SetResponseStreamFactory([&sink] { return Aws::New<Aws::IOStream>("millrace", &sink); });

  const SteadyClock::time_point sent_at = SteadyClock::now();
  const std::shared_ptr<Aws::Http::HttpResponse> response = parts_->client->send(http, until);
  if (response->HasClientError()) {
    if (until.is_over()) throw Interrupted();
    throw Error(Error::Kind::kUnreachable, "",
                fmt::format("cannot reach {}: {}", endpoint_.url, explain_no_reply(response->GetClientErrorMessage())));
  }
  reply.status = static_cast<int>(response->GetResponseCode());
  reply.date = parse_reply_date(response->HasHeader("date") ? response->GetHeader("date") : "");
  reply.served_after = reply.date - std::chrono::ceil<Duration>(SteadyClock::now() - sent_at);
}

Request Transport::sign(Request request, const Until& until) const {
  const Aws::Http::HeaderValueCollection headers = parts_->sign(endpoint_.url, request, until)->GetHeaders();
  request.headers = {headers.begin(), headers.end()};
  return request;
}

std::string Transport::quote(std::string_view message) const {
  constexpr std::size_t kMostBytes = 500;
  // A signature's error goes on to quote the request's headers.
  return parts_->identity->redact(message.substr(0, message.find_first_of("\r\n"))).substr(0, kMostBytes);
}

}  // namespace millrace::aws

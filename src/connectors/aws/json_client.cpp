#include "connectors/aws/json_client.h"

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "base/substrings.h"

namespace millrace::aws {

Timestamp from_epoch_seconds(double seconds) { return Timestamp(Duration(std::llround(seconds * 1000))); }

JsonClient::JsonClient(Service service, Endpoint endpoint, const Credentials& credentials)
    : service_(std::move(service)), transport_(service_.signing_name, std::move(endpoint), credentials) {}

JsonClient::Answer JsonClient::call(std::string_view operation, const Json& body, const Until& until) {
  for (int failures = 1;; ++failures) {
    try {
      Reply reply;
      attempt(operation, body, reply, until);
      return {Json::parse(reply.body), reply.served_after, reply.date};
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::kRefused) throw;
      until.sleep_for(retry_strategy_.delay_after(operation, error, failures));
    }
  }
}

Request JsonClient::request_for(std::string_view operation, const Json& body) const {
  const std::string target = fmt::format("{}.{}", service_.target_prefix, operation);
  return {{{"content-type", service_.content_type}, {"x-amz-target", target}}, body.dump()};
}

Request JsonClient::signed_request(std::string_view operation, const Json& body, const Until& until) const {
  return transport_.sign(request_for(operation, body), until);
}

void JsonClient::attempt(std::string_view operation, const Json& body, Reply& reply, const Until& until) {
  transport_.send(request_for(operation, body), reply, until);
  if (reply.status != 200 || !reply.body.starts_with('{')) throw error_in(operation, reply.status, reply.body);
  retry_strategy_.note_success(operation);
}

Error JsonClient::error_in(std::string_view operation, int status, std::string_view body, std::string name) const {
  const Json fault = Json::parse(body, nullptr, false);
  if (name.empty()) name = member_or<std::string>(fault, "__type", "");
  name = transport_.quote(std::string(detail::after_last(name, '#')));
  std::string cause = fmt::format("HTTP status {}, in a reply that is not {}'s", status, service_.title);
  if (!name.empty())
    cause = name + ": " + transport_.quote(member_or(fault, "message", member_or<std::string>(fault, "Message", "")));
  const Error error = Error::from_reply(status, name, "");
  return {error.kind(), name,
          fmt::format("{} at {} {} {}: {}", service_.title, endpoint().url,
                      error.kind() == Error::Kind::kDenied ? "denied these credentials" : "failed", operation, cause)};
}

}  // namespace millrace::aws

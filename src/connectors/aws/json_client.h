#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "connectors/aws/retry_strategy.h"
#include "connectors/aws/transport.h"

namespace millrace::aws {

using Json = nlohmann::json;

/// A member that may be absent or null.
template <class T>
T member_or(const Json& object, const char* name, T otherwise) {
  const auto found = object.find(name);
  return found == object.end() || found->is_null() ? std::move(otherwise) : found->template get<T>();
}

/// Converts a time from the protocol's form, which is seconds with a fraction.
Timestamp from_epoch_seconds(double seconds);

/// A service that speaks AWS's JSON protocol. Thread-safe.
class JsonClient {
 public:
  struct Service {
    std::string title;
    std::string signing_name;
    std::string target_prefix;
    std::string content_type;
  };

  struct Answer {
    Json body;
    Timestamp served_after;
    Timestamp date;
  };

  JsonClient(Service service, Endpoint endpoint, const Credentials& credentials);

  /// Tries for as long as `RetryStrategy` allows. Throws a refusal as its `Error`.
  Answer call(std::string_view operation, const Json& body, const Until& until);

  /// Makes one attempt, and leaves the reply unparsed. Throws `Error`.
  void attempt(std::string_view operation, const Json& body, Reply& reply, const Until& until);

  /// Returns the request for an operation whose reply is an event stream, which `EventStreams` sends. Throws `Error`.
  Request signed_request(std::string_view operation, const Json& body, const Until& until) const;

  /// Returns the error that a reply reports. An event stream gives the error's `name` apart from its body.
  Error error_in(std::string_view operation, int status, std::string_view body, std::string name = "") const;

  RetryStrategy& retry_strategy() { return retry_strategy_; }
  const Endpoint& endpoint() const { return transport_.endpoint(); }

 private:
  Request request_for(std::string_view operation, const Json& body) const;

  Service service_;
  Transport transport_;
  RetryStrategy retry_strategy_;
};

}  // namespace millrace::aws

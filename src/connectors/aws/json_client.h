#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "connectors/aws/patience.h"
#include "connectors/aws/transport.h"

namespace millrace::aws {

using Json = nlohmann::json;

/// A member that may be absent or null.
template <class T>
T member_or(const Json& object, const char* name, T otherwise) {
  const auto found = object.find(name);
  return found == object.end() || found->is_null() ? std::move(otherwise) : found->template get<T>();
}

/// From seconds with a fraction, as the protocol has times.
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

  /// Tries for as long as `Patience` allows. Throws a refusal as its `Error`.
  Answer call(std::string_view operation, const Json& body, const Until& until);

  /// One attempt, which leaves the reply unparsed. Throws `Error`.
  void attempt(std::string_view operation, const Json& body, Reply& reply, const Until& until);

  Patience& patience() { return patience_; }
  const Endpoint& endpoint() const { return transport_.endpoint(); }

 private:
  Service service_;
  Transport transport_;
  Patience patience_;
};

}  // namespace millrace::aws

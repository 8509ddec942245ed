#include "connectors/aws/error.h"

#include <algorithm>
#include <initializer_list>
#include <string_view>

namespace millrace::aws {

Error Error::from_reply(int status, std::string name, const std::string& message) {
  const auto mentions = [&name](std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(parts, [&name](std::string_view part) { return name.find(part) != std::string::npos; });
  };
  // Throttling and most denials come with status 400, so only the name tells. DynamoDB's conflicts pass as soon as
  // the other write, in a transaction or another region, is done.
  Kind kind = Kind::kRefused;
  if (status >= 500 || status == 429 || status == 408 ||
      mentions({"Throttl", "ThroughputExceeded", "LimitExceeded", "Internal", "ReplicatedWriteConflict",
                "TransactionConflict", "RequestTimeout"})) {
    kind = Kind::kBusy;
  } else if (status == 401 || status == 403 ||
             mentions({"AccessDenied", "UnrecognizedClient", "Signature", "ExpiredToken", "ClientTokenId",
                       "Authentication", "RequestExpired", "KMS"})) {
    kind = Kind::kDenied;
  }
  return {kind, std::move(name), message};
}

}  // namespace millrace::aws

#pragma once

#include <map>
#include <optional>
#include <string>

namespace millrace::aws {

struct SignedRequest {
  std::string url;
  std::map<std::string, std::string> headers;  ///< The names are in lower case.
};

/// Signs a POST of STS's GetCallerIdentity, but does not send it: whoever does learns who we are. `{region}` in the URL
/// stands for the configured one. Empty if the default chain has no keys.
std::optional<SignedRequest> sign_caller_identity(const std::string& url,
                                                  const std::map<std::string, std::string>& headers);

}  // namespace millrace::aws

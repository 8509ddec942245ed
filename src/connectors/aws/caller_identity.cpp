#include "connectors/aws/caller_identity.h"

#include <absl/strings/str_replace.h>
#include <aws/core/auth/signer/AWSAuthV4Signer.h>
#include <aws/core/http/standard/StandardHttpRequest.h>

#include <memory>

#include "connectors/aws/key_chain.h"
#include "connectors/aws/sdk.h"
#include "connectors/aws/settings.h"

namespace millrace::aws {

std::optional<SignedRequest> sign_caller_identity(const std::string& url,
                                                  const std::map<std::string, std::string>& headers) {
  const auto sdk = hold_sdk();
  const auto keys = std::make_shared<KeyChain>();
  if (keys->GetAWSCredentials().IsEmpty() && !keys->renew({}, Until())) return std::nullopt;
  const std::string region = configured_region();
  const std::string regional = absl::StrReplaceAll(url, {{"{region}", region}});
  Aws::Http::Standard::StandardHttpRequest request(regional, Aws::Http::HttpMethod::HTTP_POST);
  for (const auto& [name, value] : headers) request.SetHeaderValue(name, value);
  const Aws::Client::AWSAuthV4Signer signer(keys, "sts", region,
                                            Aws::Client::AWSAuthV4Signer::PayloadSigningPolicy::Always);
  if (!signer.SignRequest(request)) return std::nullopt;
  const Aws::Http::HeaderValueCollection all = request.GetHeaders();
  return SignedRequest{regional, {all.begin(), all.end()}};
}

}  // namespace millrace::aws

#include "connectors/aws/settings.h"

#include <absl/strings/ascii.h>
#include <aws/core/auth/AWSCredentialsProvider.h>
#include <aws/core/client/ClientConfiguration.h>
#include <aws/core/client/RetryStrategy.h>
#include <aws/core/config/ConfigAndCredentialsCacheManager.h>
#include <aws/core/config/EndpointResolver.h>
#include <aws/core/internal/AWSHttpResourceClient.h>

#include <memory>

#include "base/environment.h"
#include "connectors/aws/sdk.h"

namespace millrace::aws {
namespace {

/// The SDK makes its metadata client from the variables that say where the service is.
std::string region_of_this_machine() {
  if (absl::AsciiStrToLower(detail::environment_variable("AWS_EC2_METADATA_DISABLED")) == "true") return "";
  static const std::string region = [] {
    const auto sdk = hold_sdk();
    const auto metadata = Aws::Internal::GetEC2MetadataClient();
    return metadata ? region_of_instance(metadata->GetEndpoint()) : "";
  }();
  return region;
}

}  // namespace

std::string shared_setting(const char* variable, const char* key) {
  std::string value = detail::environment_variable(variable);
  if (value.empty()) {
    const auto sdk = hold_sdk();
    value = Aws::Config::GetCachedConfigValue(Aws::Auth::GetConfigProfileName(), key);
  }
  return absl::AsciiStrToLower(value);
}

std::string named_region() {
  // The C++ SDK alone prefers AWS_DEFAULT_REGION, so it is not asked.
  const std::string region = detail::environment_variable("AWS_REGION");
  return region.empty() ? shared_setting("AWS_DEFAULT_REGION", "region") : region;
}

std::string configured_region() {
  std::string region = named_region();
  if (region.empty()) region = region_of_this_machine();
  return region.empty() ? "us-east-1" : region;
}

std::string region_of_instance(const std::string& url) {
  const auto sdk = hold_sdk();
  Aws::Client::ClientConfiguration configuration({.shouldDisableIMDS = true});
  configuration.disableIMDS = false;  // It was set only so that the constructor would not ask.
  configuration.connectTimeoutMs = 1'000;
  configuration.requestTimeoutMs = 1'000;
  configuration.retryStrategy = std::make_shared<Aws::Client::StandardRetryStrategy>(1);
  return Aws::Internal::EC2MetadataClient(configuration, url.c_str()).GetCurrentRegion();
}

std::string configured_endpoint(std::string_view service) {
  const auto sdk = hold_sdk();
  return Aws::Config::EndpointResolver::EndpointSource(std::string(service), Aws::Auth::GetConfigProfileName());
}

}  // namespace millrace::aws

#include "connectors/aws/endpoint.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <stdexcept>
#include <utility>

#include "connectors/aws/partition.h"
#include "connectors/aws/sdk.h"
#include "connectors/aws/settings.h"

namespace millrace::aws {
namespace {

struct HostKind {
  bool uses_fips = false;
  bool is_dual_stack = false;
};

/// This is the rule that the models of Kinesis, DynamoDB and STS share. The SDK has no client for the first two, and
/// so lacks their rules.
std::string host_in_region(std::string_view service, const std::string& region, HostKind kind) {
  const Partition& partition = partition_of_region(region);
  // In GovCloud the ordinary hosts are the FIPS ones.
  const bool has_fips_name = kind.uses_fips && (kind.is_dual_stack || partition.name != "aws-us-gov");
  return fmt::format("{}{}.{}.{}", service, has_fips_name ? "-fips" : "", region,
                     kind.is_dual_stack ? partition.dual_stack_domain : partition.domain);
}

Endpoint resolve_endpoint(std::string_view service, std::string url, std::string region, HostKind kind) {
  if (!RE2::FullMatch(region, "[a-z0-9-]*"))
    throw std::invalid_argument(fmt::format("\"{}\" is not the name of a region, such as us-east-1", region));
  if (url.empty()) {
    if (region.empty()) return resolve_endpoint(service, "", configured_region(), kind);
    kind.uses_fips = kind.uses_fips || shared_setting("AWS_USE_FIPS_ENDPOINT", "use_fips_endpoint") == "true";
    kind.is_dual_stack =
        kind.is_dual_stack || shared_setting("AWS_USE_DUALSTACK_ENDPOINT", "use_dualstack_endpoint") == "true";
    url = host_in_region(service, region, kind);
  }
  if (url.find("://") == std::string::npos) url = "https://" + url;
  std::string host;
  // The message leaves the URL out, since what is wrong with it may be a password.
  if (!RE2::FullMatch(url, R"((?i)https?://([\w.-]+|\[[\da-f:]+\])(?::\d{1,5})?(?:/[\w./-]*)?)", &host)) {
    throw std::invalid_argument(
        fmt::format("the endpoint for {} must look like https://HOST[:PORT], with no user name or query", service));
  }
  absl::AsciiStrToLower(&host);
  const Partition* const partition = partition_of_host(host);
  if (partition != nullptr) {
    RE2::PartialMatch(host, R"(\.([a-z]{2,4}(?:-[a-z]+)+-\d+)\.)", &region);
    kind.uses_fips = kind.uses_fips || host.find("-fips.") != std::string::npos;
    kind.is_dual_stack = host.ends_with(partition->dual_stack_domain);
  }
  return {.url = std::move(url),
          .region = std::move(region),
          .is_aws = partition != nullptr,
          .is_loopback = RE2::FullMatch(host, R"(localhost|127\.[\d.]+|\[::1\])"),
          .uses_fips = kind.uses_fips,
          .is_dual_stack = kind.is_dual_stack};
}

std::string given_or_configured(std::string_view service, std::string url) {
  absl::StripAsciiWhitespace(&url);
  return url.empty() ? std::string(absl::StripAsciiWhitespace(configured_endpoint(service))) : url;
}

}  // namespace

Endpoint find_endpoint(std::string_view service, std::string url, std::string region) {
  const auto sdk = hold_sdk();  // Holding it keeps it from being started afresh for each setting.
  return resolve_endpoint(service, given_or_configured(service, std::move(url)), std::move(region), {});
}

Endpoint find_endpoint_beside(const Endpoint& main, std::string_view service, const std::string& url,
                              const std::string& region) {
  const auto sdk = hold_sdk();
  std::string own = given_or_configured(service, url);
  const HostKind kind = own.empty() ? HostKind{main.uses_fips, main.is_dual_stack} : HostKind{};
  if (own.empty() && !main.is_aws) own = main.url;
  return resolve_endpoint(service, std::move(own), region.empty() ? main.region : region, kind);
}

}  // namespace millrace::aws

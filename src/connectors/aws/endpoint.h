#pragma once

#include <string>
#include <string_view>

namespace millrace::aws {

struct Endpoint {
  std::string url;     ///< It includes a scheme.
  std::string region;  ///< It is empty if neither the URL nor the caller gave one.
  bool is_aws;         ///< Otherwise it is a stand-in, or a proxy.
  bool is_loopback;
  bool uses_fips = false;      ///< The URL or the shared settings ask for FIPS endpoints.
  bool is_dual_stack = false;  ///< They ask for endpoints that also have IPv6.
};

/// `url` may lack its scheme, which is then HTTPS. If it is empty, the shared settings' endpoint for the service
/// serves, or else the region's own. A URL of AWS's overrides `region`, since it takes no other signature. Throws
/// `std::invalid_argument`.
Endpoint find_endpoint(std::string_view service, std::string url, std::string region);

/// Finds the endpoint of a service that is used beside `main`. If nothing gives it an address, it shares a stand-in's,
/// so that trying a job locally never touches AWS, or takes one of AWS's of the same kind as `main`.
Endpoint find_endpoint_beside(const Endpoint& main, std::string_view service, const std::string& url,
                              const std::string& region);

}  // namespace millrace::aws

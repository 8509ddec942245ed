#pragma once

#include <string>
#include <string_view>

// The settings that AWS's tools share: variables first, and then the profile that `AWS_PROFILE` names.
namespace millrace::aws {

/// Returns a setting in lower case, or an empty string if neither the variable nor the profile's key is set.
std::string shared_setting(const char* variable, const char* key);

/// Returns the region of `AWS_REGION`, `AWS_DEFAULT_REGION` or the profile, or else an empty string.
std::string named_region();

/// The named region, or else that of the EC2 machine, or else us-east-1. Elsewhere than on EC2, the first call that
/// asks the machine takes a second or two.
std::string configured_region();

/// What the instance metadata service at `url` gives as the region. Empty if it does not answer.
std::string region_of_instance(const std::string& url);

/// Returns the URL of `AWS_ENDPOINT_URL_<SERVICE>`, `AWS_ENDPOINT_URL` or the profile, or else an empty string.
std::string configured_endpoint(std::string_view service);

}  // namespace millrace::aws

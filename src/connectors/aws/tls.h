#pragma once

#include <curl/curl.h>

#include <string>

#include "base/trust_store.h"

namespace millrace::aws {

/// What AWS's clients trust. Throws `FatalError` as `find_trust_store` does.
detail::TrustStore trusted_by_aws();

/// Makes a handle trust these authorities and no others, for servers and for proxies.
void use_trust_store(CURL* handle, const detail::TrustStore& store);

/// The SDK's message about a request that got no reply, with advice if the server was not trusted.
std::string explain_no_reply(const std::string& message);

}  // namespace millrace::aws

#pragma once

#include <aws/core/http/HttpClientFactory.h>
#include <aws/core/http/curl/CurlHttpClient.h>

#include <memory>

#include "base/trust_store.h"
#include "millrace/base/retry.h"

namespace millrace::aws {

/// An HTTP client that trusts this machine's certificate authorities, and not those of the machine that built libcurl.
class TrustingClient : public Aws::Http::CurlHttpClient {
 public:
  explicit TrustingClient(const Aws::Client::ClientConfiguration& configuration);

 protected:
  void OverrideOptionsOnConnectionHandle(CURL* handle) const override;

 private:
  detail::TrustStore trusted_;
};

/// An HTTP client whose requests end with their thread's `InterruptScope`, even if the server says nothing. The SDK's
/// own can be interrupted only as bytes arrive.
class InterruptibleClient final : public TrustingClient {
 public:
  /// The SDK makes one of these for each service client that has this `appId`, and a `TrustingClient` for
  /// its credential providers.
  static constexpr const char* kAppId = "millrace";
  static std::shared_ptr<Aws::Http::HttpClientFactory> make_factory();

  using TrustingClient::TrustingClient;

  /// The request ends with `until` instead.
  std::shared_ptr<Aws::Http::HttpResponse> send(const std::shared_ptr<Aws::Http::HttpRequest>& request,
                                                const Until& until) const;

 private:
  void OverrideOptionsOnConnectionHandle(CURL* handle) const override;
};

}  // namespace millrace::aws

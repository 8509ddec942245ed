#pragma once

#include <aws/core/http/HttpClientFactory.h>
#include <aws/core/http/curl/CurlHttpClient.h>

#include <memory>

#include "millrace/base/retry.h"

namespace millrace::aws {

/// An HTTP client whose requests end with their thread's `InterruptScope`, even if the server says nothing. The SDK's
/// own can be interrupted only as bytes arrive.
class InterruptibleClient final : public Aws::Http::CurlHttpClient {
 public:
  /// The SDK makes one of these for each service client that has this `appId`, and its usual one for any other.
  static constexpr const char* kAppId = "millrace";
  static std::shared_ptr<Aws::Http::HttpClientFactory> make_factory();

  using CurlHttpClient::CurlHttpClient;

  /// The request ends with `until` instead.
  std::shared_ptr<Aws::Http::HttpResponse> send(const std::shared_ptr<Aws::Http::HttpRequest>& request,
                                                const Until& until) const;

 private:
  void OverrideOptionsOnConnectionHandle(CURL* handle) const override;
};

}  // namespace millrace::aws

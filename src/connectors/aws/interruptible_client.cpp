#include "connectors/aws/interruptible_client.h"

#include <aws/core/client/ClientConfiguration.h>
#include <aws/core/http/standard/StandardHttpRequest.h>

#include "connectors/aws/tls.h"

namespace millrace::aws {
namespace {

namespace http = Aws::Http;

thread_local const Until* present_limit = nullptr;

class ClientFactory final : public http::HttpClientFactory {
 public:
  std::shared_ptr<http::HttpClient> CreateHttpClient(
      const Aws::Client::ClientConfiguration& configuration) const override {
    if (configuration.appId == InterruptibleClient::kAppId) return std::make_shared<InterruptibleClient>(configuration);
    return std::make_shared<TrustingClient>(configuration);
  }

  std::shared_ptr<http::HttpRequest> CreateHttpRequest(const Aws::String& uri, http::HttpMethod method,
                                                       const Aws::IOStreamFactory& streams) const override {
    return CreateHttpRequest(http::URI(uri), method, streams);
  }

  std::shared_ptr<http::HttpRequest> CreateHttpRequest(const http::URI& uri, http::HttpMethod method,
                                                       const Aws::IOStreamFactory& streams) const override {
    auto request = std::make_shared<http::Standard::StandardHttpRequest>(uri, method);
    request->SetResponseStreamFactory(streams);
    return request;
  }

  void InitStaticState() override { http::CurlHttpClient::InitGlobalState(); }
  void CleanupStaticState() override { http::CurlHttpClient::CleanupGlobalState(); }
};

}  // namespace

TrustingClient::TrustingClient(const Aws::Client::ClientConfiguration& configuration) : CurlHttpClient(configuration) {
  try {
    trusted_ = trusted_by_aws();
  } catch (const FatalError&) {
    // The SDK makes clients that never use TLS. One that does then finds no certificates in this file, and fails.
    trusted_.file = "/dev/null";
  }
}

void TrustingClient::OverrideOptionsOnConnectionHandle(CURL* handle) const { use_trust_store(handle, trusted_); }

std::shared_ptr<http::HttpClientFactory> InterruptibleClient::make_factory() {
  return std::make_shared<ClientFactory>();
}

std::shared_ptr<http::HttpResponse> InterruptibleClient::send(const std::shared_ptr<http::HttpRequest>& request,
                                                              const Until& until) const {
  present_limit = &until;
  std::shared_ptr<http::HttpResponse> response = MakeRequest(request);
  present_limit = nullptr;
  return response;
}

void InterruptibleClient::OverrideOptionsOnConnectionHandle(CURL* handle) const {
  TrustingClient::OverrideOptionsOnConnectionHandle(handle);
  const curl_xferinfo_callback should_abort = [](void*, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    const bool is_over = present_limit != nullptr ? present_limit->is_over() : Until().is_over();
    return is_over ? 1 : 0;
  };
  curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, should_abort);
  curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, 128L << 10U);
}

}  // namespace millrace::aws

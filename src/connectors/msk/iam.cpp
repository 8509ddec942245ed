#include <absl/strings/escaping.h>
#include <aws/core/auth/signer/AWSAuthV4Signer.h>
#include <aws/core/http/standard/StandardHttpRequest.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <utility>

#include "connectors/aws/error.h"
#include "connectors/aws/identity.h"
#include "connectors/aws/sdk.h"
#include "millrace/base/clock.h"
#include "millrace/base/mutex.h"
#include "millrace/msk.h"

namespace millrace::msk {
namespace {

/// A token is a presigned URL for the action `kafka-cluster:Connect`, in base64, as AWS's own signers for MSK make it.
/// No request is ever sent to that URL. Thread-safe.
class TokenSigner {
 public:
  explicit TokenSigner(IamOptions options) : options_(std::move(options)) {}

  kafka::Token sign() {
    const detail::Lock lock(mutex_);
    const Aws::Auth::AWSCredentials keys = find_keys();
    const Timestamp now = std::chrono::floor<std::chrono::seconds>(system_time());
    Aws::Http::Standard::StandardHttpRequest request(fmt::format("https://kafka.{}.amazonaws.com/", options_.region),
                                                     Aws::Http::HttpMethod::HTTP_GET);
    request.AddQueryStringParameter("Action", "kafka-cluster:Connect");
    const Aws::Client::AWSAuthV4Signer signer(identity_, "kafka-cluster", options_.region);
    if (!signer.PresignRequest(request, kLife.count())) throw FatalError("the token cannot be signed");
    request.AddQueryStringParameter("User-Agent", "millrace");

    // The SDK leaves the slash out of a URL that has no path.
    const std::string url =
        fmt::format("https://{}/{}", request.GetUri().GetAuthority(), request.GetUri().GetQueryString());
    // A token is of no use once its keys have expired. Keys that are served past their time are given a short trial.
    const Timestamp keys_expire_at(Duration(keys.GetExpiration().Millis()));
    return {absl::WebSafeBase64Escape(url), std::clamp<Timestamp>(keys_expire_at, now + kShortestLife, now + kLife)};
  }

 private:
  static constexpr std::chrono::seconds kLife{900};
  static constexpr std::chrono::seconds kShortestLife{10};

  Aws::Auth::AWSCredentials find_keys() MILLRACE_REQUIRES(mutex_) {
    try {
      if (!identity_) {
        sdk_ = aws::hold_sdk();
        if (options_.region.empty()) options_.region = aws::configured_region();
        identity_ =
            std::make_shared<aws::Identity>(options_.credentials, aws::find_endpoint("kafka", "", options_.region));
      }
      identity_->refresh({});
    } catch (const std::invalid_argument& error) {
      throw FatalError(error.what());
    } catch (const aws::Error& error) {
      if (error.kind() == aws::Error::Kind::kDenied) throw FatalError(error.what());
      throw;
    }
    return identity_->GetAWSCredentials();
  }

  detail::Mutex mutex_;
  IamOptions options_ MILLRACE_GUARDED_BY(mutex_);
  std::shared_ptr<const void> sdk_ MILLRACE_GUARDED_BY(mutex_);
  std::shared_ptr<aws::Identity> identity_ MILLRACE_GUARDED_BY(mutex_);
};

}  // namespace

kafka::Cluster with_iam(kafka::Cluster cluster, IamOptions options) {
  // Brokers have names such as b-1.NAME.abc123.c2.kafka.eu-west-1.amazonaws.com, or
  // boot-abc123.c1.kafka-serverless.eu-west-1.amazonaws.com.
  if (options.region.empty())
    RE2::PartialMatch(cluster.brokers, R"(\.kafka(?:-serverless)?\.([a-z]+(?:-[a-z]+)+-\d+)\.)", &options.region);
  cluster.get_token = [signer = std::make_shared<TokenSigner>(std::move(options))] { return signer->sign(); };
  return cluster;
}

}  // namespace millrace::msk

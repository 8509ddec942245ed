#include "connectors/cloud/s3_buckets.h"

#include <aws/core/client/RetryStrategy.h>
#include <aws/s3/model/HeadBucketRequest.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include "connectors/aws/interruptible_client.h"
#include "connectors/aws/key_chain.h"
#include "connectors/aws/settings.h"
#include "connectors/aws/tls.h"
#include "millrace/base/clock.h"

namespace millrace::cloud {
namespace {

using Aws::S3::S3Error;

int status_of(const S3Error& error) { return static_cast<int>(error.GetResponseCode()); }

std::string header_of(const S3Error& error, const std::string& name) {
  const auto found = error.GetResponseHeaders().find(name);
  return found == error.GetResponseHeaders().end() ? "" : found->second;
}

/// The reply to a HEAD has no body, and so does not say why it is a 400.
bool is_bare_400(const S3Error& error) { return status_of(error) == 400 && error.GetExceptionName().empty(); }

bool may_be_of_wrong_region(const S3Error& error) {
  const int status = status_of(error);
  return status == 301 || status == 302 || status == 307 || is_bare_400(error) ||
         error.GetExceptionName() == "AuthorizationHeaderMalformed" ||
         error.GetExceptionName() == "IllegalLocationConstraintException";
}

bool may_be_of_credentials(const S3Error& error) {
  return status_of(error) == 401 || status_of(error) == 403 || is_bare_400(error) ||
         error.GetExceptionName() == "ExpiredToken" || error.GetExceptionName() == "InvalidToken" ||
         error.GetExceptionName() == "TokenRefreshRequired";
}

/// The object is gone, or is in an archive.
bool is_of_one_object(const S3Error& error) {
  return error.GetExceptionName() == "NoSuchKey" || error.GetExceptionName() == "InvalidObjectState";
}

bool shows_clock_skew(const S3Error& error) {
  const Aws::Utils::DateTime date(header_of(error, "date"), Aws::Utils::DateFormat::RFC822);
  return date.WasParseSuccessful() &&
         std::chrono::abs(Timestamp(Duration(date.Millis())) - system_time()) >= aws::kLeastSkew;
}

/// Returns an empty string if neither the reply nor the bucket says.
std::string find_bucket_region(const S3Error& error, const std::string& bucket, const Aws::S3::S3Client& client) {
  const std::string header = "x-amz-bucket-region";
  std::string region = header_of(error, header);
  if (region.empty()) RE2::PartialMatch(error.GetMessage(), "is wrong; expecting '([a-z0-9-]+)'", &region);
  if (region.empty() && may_be_of_wrong_region(error)) {
    // Even a refusal of this has the header.
    const auto outcome = client.HeadBucket(Aws::S3::Model::HeadBucketRequest().WithBucket(bucket));
    region = outcome.IsSuccess() ? outcome.GetResult().GetBucketRegion() : header_of(outcome.GetError(), header);
  }
  return RE2::FullMatch(region, "[a-z0-9-]+") ? region : "";
}

std::string cause_of(const S3Error& error, bool is_anonymous) {
  if (status_of(error) <= 0) return aws::explain_no_reply(error.GetMessage());
  // The SDK puts a note of its own before a message whose code it does not know.
  std::string cause = error.GetMessage().substr(0, error.GetMessage().find('\n'));
  if (const std::size_t start = cause.find(" Message: "); start != std::string::npos)
    cause.erase(0, start + sizeof " Message:");
  cause = fmt::format("{} {}", error.GetExceptionName(), cause);
  if (status_of(error) == 301) return fmt::format("{} (give an endpoint in the bucket's region, or none)", cause);
  if (!may_be_of_credentials(error) || is_of_one_object(error)) return cause;
  if (is_anonymous) return cause + " (no AWS credentials were found)";
  if (status_of(error) == 400) return cause + " (the credentials may have expired)";
  return cause + " (the credentials are wrong, have expired, or lack the permission)";
}

}  // namespace

S3Buckets::S3Buckets(const S3Options& options) : endpoint_url_(options.endpoint_url), first_region_(options.region) {
  if (endpoint_url_.empty()) endpoint_url_ = aws::configured_endpoint("s3");
  if (first_region_.empty()) first_region_ = endpoint_url_.empty() ? aws::configured_region() : aws::named_region();
  if (first_region_.empty()) first_region_ = "us-east-1";
  is_aws_ = aws::find_endpoint("s3", endpoint_url_, first_region_).is_aws;
  if (options.access_key_id.empty()) {
    chain_ = std::make_shared<aws::KeyChain>();
    keys_ = chain_;
  } else {
    keys_ = std::make_shared<Aws::Auth::SimpleAWSCredentialsProvider>(options.access_key_id, options.secret_access_key,
                                                                      options.session_token);
  }
}

void S3Buckets::prepare(const std::string& bucket, Attempts& attempts) {
  attempts.route = route_to(bucket);
  attempts.keys = keys_->GetAWSCredentials();
}

void S3Buckets::recover(const S3Error& error, const std::string& bucket, Attempts& attempts) {
  // A request may need a new region, clock and keys, and the bound keeps a confused store from holding it for ever.
  constexpr int kMostCorrections = 6;
  const int status = status_of(error);
  const std::string cause = cause_of(error, attempts.keys.IsEmpty());
  if (is_of_one_object(error)) attempts.retries.blame_object(status, cause);
  if (status > 0 && attempts.corrections < kMostCorrections && correct(error, bucket, attempts)) {
    ++attempts.corrections;
  } else if (status == 307 || (error.ShouldRetry() && !may_be_of_credentials(error))) {
    // A new bucket redirects until its name has spread, and a copy can fail within a reply of status 200.
    attempts.retries.after_passing(status, cause);
  } else {
    attempts.retries.after(status, cause);
  }
}

bool S3Buckets::correct(const S3Error& error, const std::string& bucket, Attempts& attempts) {
  const std::string region = find_bucket_region(error, bucket, *attempts.route.client);
  if (!region.empty() && region != attempts.route.region) {
    const detail::Lock lock(mutex_);
    regions_of_buckets_[bucket] = region;
    attempts.has_met_skew = false;  // Each region's client has its own correction.
    return true;
  }
  if (!may_be_of_credentials(error)) return false;
  // The SDK has by now set its signer's clock by the reply's.
  if (!attempts.has_met_skew && shows_clock_skew(error)) {
    attempts.has_met_skew = true;
    return true;
  }
  return chain_ && chain_->renew(attempts.keys, Until());
}

S3Buckets::Route S3Buckets::route_to(const std::string& bucket) {
  const detail::Lock lock(mutex_);
  const std::string& region = regions_of_buckets_.try_emplace(bucket, first_region_).first->second;
  std::shared_ptr<const Aws::S3::S3Client>& client = clients_of_regions_[region];
  if (!client) client = make_client(region);
  return {region, client};
}

std::shared_ptr<const Aws::S3::S3Client> S3Buckets::make_client(const std::string& region) const {
  Aws::S3::S3ClientConfiguration configuration(Aws::Client::ClientConfigurationInitValues{.shouldDisableIMDS = true});
  const aws::Endpoint endpoint = aws::find_endpoint("s3", endpoint_url_, region);
  aws::configure_connections(endpoint, configuration);
  configuration.requestTimeoutMs = 60'000;
  configuration.appId = aws::InterruptibleClient::kAppId;
  configuration.retryStrategy = std::make_shared<Aws::Client::StandardRetryStrategy>(1);
  // Our requests bring their checksums in headers. The SDK would send trailers, which many stores do not know.
  configuration.checksumConfig.requestChecksumCalculation = Aws::Client::RequestChecksumCalculation::WHEN_REQUIRED;
  configuration.disableS3ExpressAuth = !is_aws_;
  configuration.useVirtualAddressing = endpoint_url_.empty();
  configuration.useFIPS = endpoint_url_.empty() && endpoint.uses_fips;
  configuration.useDualStack = endpoint_url_.empty() && endpoint.is_dual_stack;
  if (!endpoint_url_.empty()) configuration.endpointOverride = endpoint.url;
  return std::make_shared<const Aws::S3::S3Client>(keys_, nullptr, configuration);
}

}  // namespace millrace::cloud

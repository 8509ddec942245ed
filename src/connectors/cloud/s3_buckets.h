#pragma once

#include <aws/core/auth/AWSCredentialsProvider.h>
#include <aws/s3/S3Client.h>

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "connectors/aws/sdk.h"
#include "connectors/cloud/object_store.h"
#include "connectors/cloud/retries.h"
#include "millrace/base/mutex.h"

namespace millrace::aws {
class KeyChain;
}

namespace millrace::cloud {

/// Whether it is of S3 Express One Zone, whose API differs a little. The name tells.
inline bool is_directory_bucket(std::string_view bucket) { return bucket.ends_with("--x-s3"); }

/// Gets requests through to S3: it finds each bucket's region, keeps the credentials fresh, and tries again what may
/// yet succeed. Thread-safe.
class S3Buckets {
 public:
  template <class Send>
  using ResultOf =
      std::remove_cvref_t<decltype(std::declval<std::invoke_result_t<Send, const Aws::S3::S3Client&>>().GetResult())>;

  explicit S3Buckets(const S3Options& options);

  /// Calls `send` with the bucket's client until it succeeds. Empty for the status that is `expected`.
  template <class Send>
  std::optional<ResultOf<Send>> call(std::string_view action, const ObjectName& name, int expected, const Send& send) {
    Attempts attempts{.retries{action, name.path, has_answered_}};
    while (true) {
      prepare(name.bucket, attempts);
      auto outcome = send(*attempts.route.client);
      if (outcome.IsSuccess()) {
        has_answered_ = true;
        return outcome.GetResultWithOwnership();
      }
      if (static_cast<int>(outcome.GetError().GetResponseCode()) == expected) {
        has_answered_ = true;
        return std::nullopt;
      }
      recover(outcome.GetError(), name.bucket, attempts);
    }
  }

  template <class Send>
  ResultOf<Send> call(std::string_view action, const ObjectName& name, const Send& send) {
    return call(action, name, 0, send).value();  // NOLINT(bugprone-unchecked-optional-access): no status is 0.
  }

  /// Returns the bucket's client, for a request that is tried only once and whose failure is not reported.
  std::shared_ptr<const Aws::S3::S3Client> client_for(const std::string& bucket) { return route_to(bucket).client; }

  /// Otherwise the endpoint is a stand-in's, or another maker's store.
  bool is_aws() const { return is_aws_; }

 private:
  struct Route {
    std::string region{};
    std::shared_ptr<const Aws::S3::S3Client> client{};
  };

  /// The state of one request's attempts. The route and keys are those of the latest, which another thread may since
  /// have corrected.
  struct Attempts {
    Retries retries;
    Route route{};
    Aws::Auth::AWSCredentials keys{};
    int corrections = 0;
    bool has_met_skew = false;
  };

  void prepare(const std::string& bucket, Attempts& attempts);

  /// Returns when the request may be sent again, or throws.
  void recover(const Aws::S3::S3Error& error, const std::string& bucket, Attempts& attempts);

  /// Whether the failure came of the wrong region, clock or keys, and that has been put right.
  bool correct(const Aws::S3::S3Error& error, const std::string& bucket, Attempts& attempts);

  Route route_to(const std::string& bucket);
  std::shared_ptr<const Aws::S3::S3Client> make_client(const std::string& region) const;

  std::shared_ptr<const void> sdk_ = aws::hold_sdk();
  std::string endpoint_url_;  // It is empty for AWS's own, which the SDK then works out.
  std::string first_region_;
  bool is_aws_ = true;
  std::shared_ptr<aws::KeyChain> chain_;  // It is null if the keys were given.
  std::shared_ptr<Aws::Auth::AWSCredentialsProvider> keys_;
  std::atomic<bool> has_answered_ = false;

  detail::Mutex mutex_;
  std::map<std::string, std::string> regions_of_buckets_ MILLRACE_GUARDED_BY(mutex_);
  std::map<std::string, std::shared_ptr<const Aws::S3::S3Client>> clients_of_regions_ MILLRACE_GUARDED_BY(mutex_);
};

}  // namespace millrace::cloud

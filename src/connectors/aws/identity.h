#pragma once

#include <aws/core/auth/AWSCredentialsProvider.h>

#include <atomic>
#include <memory>
#include <string>
#include <string_view>

#include "connectors/aws/key_chain.h"
#include "connectors/aws/transport.h"
#include "millrace/base/mutex.h"

namespace millrace::aws {

/// The keys that `Credentials` stand for at present. Thread-safe.
class Identity final : public Aws::Auth::AWSCredentialsProvider {
 public:
  /// `user` is the service that the keys are for.
  Identity(Credentials credentials, const Endpoint& user);

  /// Call it before signing, since the SDK has no way to say why there are no keys. Throws `Error`.
  void refresh(const Until& until);

  /// Makes the next `refresh` look for other keys than the present ones.
  void note_expiry();

  Aws::Auth::AWSCredentials GetAWSCredentials() override;

  std::string redact(std::string_view text);

 private:
  Aws::Auth::AWSCredentials assume_role(const Until& until) MILLRACE_REQUIRES(refreshing_);

  Credentials given_;
  std::unique_ptr<KeyChain> chain_;
  std::unique_ptr<Transport> sts_;

  detail::Mutex refreshing_;
  SteadyClock::time_point renew_at_ MILLRACE_GUARDED_BY(refreshing_){};
  SteadyClock::time_point expires_at_ MILLRACE_GUARDED_BY(refreshing_){};
  std::atomic<bool> has_expired_ = false;

  detail::Mutex keys_mutex_;
  Aws::Auth::AWSCredentials keys_ MILLRACE_GUARDED_BY(keys_mutex_);
};

}  // namespace millrace::aws

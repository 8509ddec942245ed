#pragma once

#include <aws/core/auth/AWSCredentialsProvider.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "connectors/aws/key_chain.h"
#include "connectors/aws/transport.h"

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
  Aws::Auth::AWSCredentials assume_role(const Until& until);

  Credentials given_;
  std::unique_ptr<KeyChain> chain_;
  std::unique_ptr<Transport> sts_;

  std::mutex refreshing_;
  SteadyClock::time_point renew_at_{};
  SteadyClock::time_point expires_at_{};
  std::atomic<bool> has_expired_ = false;

  std::mutex keys_mutex_;
  Aws::Auth::AWSCredentials keys_;
};

}  // namespace millrace::aws
